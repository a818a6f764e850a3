//! The bounds on what clients may ask of the server.

use std::time::Duration;

use jiff::SignedDuration;

/// The longest that an API server waits for a webhook.
pub const LONGEST_REVIEW: Duration = Duration::from_secs(30);
/// Past the API server's own 90 seconds, so that it never sends a review down a connection that is being closed.
pub const LONGEST_IDLE: Duration = Duration::from_secs(120);
/// Each item of a List may bring findings that are far larger than itself.
pub const MOST_ITEMS: usize = 50_000;
pub const HEADER_BYTES: u32 = 64 << 10;

#[derive(Clone, Copy)]
pub struct Limits {
    pub body_bytes: u32,
    pub in_flight_bytes: u32,
    pub connections: u32,
    /// For each of the handshake, the first headers and a body.
    pub read_time: Duration,
}

impl Limits {
    /// The memory for the reviews that are being judged, once parsed.
    pub fn parsed_bytes(&self) -> u32 {
        self.in_flight_bytes.saturating_mul(2)
    }
}

/// Reads `10s`, `1m30s` or `250ms`.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().and_then(|duration| duration.try_into().ok());
    duration.ok_or("expected a duration such as 10s or 250ms")
}
