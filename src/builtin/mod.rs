//! What the API server does with a create or an update of a built-in kind.
