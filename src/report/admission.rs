//! A verdict as the message and warnings of an admission response.
