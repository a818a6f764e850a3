//! crdgate judges Kubernetes CustomResourceDefinitions and manifest Lists.

mod cel;
mod format;
mod pattern;
mod release;
mod suggest;
