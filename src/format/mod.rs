//! String formats and Kubernetes names.
