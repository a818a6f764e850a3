//! Which kinds and names are served: by release, and from CRDs.
