//! The cluster's own description of the kinds that it serves without a CRD.
