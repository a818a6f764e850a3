//! A cluster of one's own for each test.
//!
//! The control plane is real. There is no node, so `pod` stands in for the kubelet and `service` for kube-proxy.

mod cluster;
mod converter;
mod install;
mod operator;
mod pod;
mod proxy;
mod service;
mod shell;
mod shortcuts;
mod storage;

pub use cluster::{Cluster, Tools};
pub use converter::{Converter, Flaw};
pub use install::{Install, NAME, SEES_EXAMPLE, chart};
pub use operator::{Operator, PASSWORD};
pub use pod::Pod;
pub use proxy::{Protocol, Proxy};
pub use shortcuts::annotate_line;
