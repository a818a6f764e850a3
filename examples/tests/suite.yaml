crdName: volumes.example.com
tests:
  onCreate:
  - name: the size has a default
    initial: {spec: {}}
    expected: {spec: {size: 1}}
  - name: the size is positive
    initial: {spec: {size: 0}}
    expectedError: spec.size in body should be greater than or equal to 1
  onUpdate:
  - name: a volume only grows
    initial: {spec: {size: 2}}
    updated: {spec: {size: 1}}
    expectedError: a volume cannot shrink
