//! The forms of string that built-in kinds ask for, each with what to write.

use std::net::IpAddr;

use crdgate_cel::format::names::{self, NameError};
use ipnet::IpNet;

pub use crate::api_types::quantity;

pub struct FieldFormat {
    /// What is wrong with a text, to follow "which": "has a space".
    pub fault: fn(&str) -> Option<String>,
    pub help: &'static str,
}

pub const DNS_LABEL: FieldFormat = FieldFormat {
    fault: |text| said(names::dns_label(text)),
    help: "write up to 63 lower-case letters, digits and `-`, with a letter or digit at each end",
};
pub const DNS_1035_LABEL: FieldFormat = FieldFormat {
    fault: |text| said(names::dns_1035_label(text)),
    help: "write up to 63 lower-case letters, digits and `-`, starting with a letter and not ending in `-`",
};
pub const DNS_SUBDOMAIN: FieldFormat = FieldFormat {
    fault: |text| said(names::dns_subdomain(text)),
    help: "write up to 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end",
};
pub const HOST: FieldFormat = FieldFormat {
    fault: |text| said(names::dns_subdomain(text.strip_prefix("*.").unwrap_or(text))),
    help: "write a lower-case DNS name with no scheme or port, such as `app.example.com` or `*.example.com`",
};
pub const QUALIFIED_NAME: FieldFormat = FieldFormat {
    fault: |text| said(names::qualified_name(text)),
    help: "write `name` or `example.com/name`, where the name has up to 63 letters, digits, `-`, `_` and `.`",
};
pub const LABEL_VALUE: FieldFormat = FieldFormat {
    fault: |text| said(names::label_value(text)),
    help: "write up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end",
};
pub const DRIVER_NAME: FieldFormat = FieldFormat {
    fault: |text| too_long(text, 63).or_else(|| said(names::dns_subdomain(&text.to_lowercase()))),
    help: "write the driver's DNS name, of up to 63 characters, such as `disk.example.com`",
};
pub const PATH_SEGMENT: FieldFormat = FieldFormat {
    fault: |text| stray(text, |c| !"/%".contains(c)).or_else(|| fault_if(matches!(text, "." | ".."), "is `.` or `..`")),
    help: "write a name without `/` or `%`",
};
pub const DATA_KEY: FieldFormat = FieldFormat {
    fault: |text| {
        made_of(text, "-_.")
            .or_else(|| too_long(text, 253))
            .or_else(|| fault_if(text == "." || text.starts_with(".."), "is `.` or starts with `..`"))
    },
    help: "write up to 253 letters, digits, `-`, `_` and `.`",
};
pub const PORT_NAME: FieldFormat = FieldFormat {
    fault: |text| {
        too_long(text, 15)
            .or_else(|| said(names::dns_label(text)))
            .or_else(|| fault_if(text.contains("--"), "has two hyphens in a row"))
            .or_else(|| fault_if(!text.contains(|c: char| c.is_ascii_lowercase()), "has no letter"))
    },
    help: "write a name of up to 15 lower-case letters, digits and `-`; where a number is meant, write it without quotes",
};
pub const ENV_NAME: FieldFormat = FieldFormat {
    fault: |text| stray(text, |c| (' '..='~').contains(&c) && c != '='),
    help: "write printable ASCII characters other than `=`",
};
pub const STRICT_ENV_NAME: FieldFormat = FieldFormat {
    fault: |text| {
        (DATA_KEY.fault)(text)
            .or_else(|| fault_if(text.starts_with(|c: char| c.is_ascii_digit()), "starts with a digit"))
    },
    help: "write letters, digits, `_`, `-` and `.`, and do not start with a digit",
};
pub const HEADER_NAME: FieldFormat =
    FieldFormat { fault: |text| made_of(text, "-"), help: "write letters, digits and `-`" };
pub const DOMAIN_PREFIXED_PATH: FieldFormat = FieldFormat {
    fault: |text| match text.split_once('/') {
        Some((domain, path)) => said(names::dns_subdomain(domain)).or_else(|| made_of(path, "/-._~%!$&'()*+,;=:")),
        None => fault_if(true, "has no domain before a slash"),
    },
    help: "write a domain and a path, such as `example.com/controller`",
};
pub const NO_PARENT: FieldFormat = FieldFormat {
    fault: |text| fault_if(text.split('/').any(|part| part == ".."), "contains `..`"),
    help: "write the path without `..`",
};
pub const RELATIVE_PATH: FieldFormat = FieldFormat {
    fault: |text| fault_if(text.starts_with('/'), "is absolute").or_else(|| (NO_PARENT.fault)(text)),
    help: "write a path that does not start with `/` and has no `..`",
};
pub const FILE_PATH: FieldFormat = FieldFormat {
    fault: |text| (RELATIVE_PATH.fault)(text).or_else(|| fault_if(text.starts_with(".."), "starts with `..`")),
    help: RELATIVE_PATH.help,
};
pub const ABSOLUTE_PATH: FieldFormat =
    FieldFormat { fault: |text| fault_if(!text.starts_with('/'), "is not absolute"), help: "start it with `/`" };
pub const TRIMMED: FieldFormat = FieldFormat {
    fault: |text| fault_if(text.trim() != text, "starts or ends with a space"),
    help: "remove the space",
};
pub const IP: FieldFormat = FieldFormat {
    fault: |text| fault_if(ip(text).is_none(), "is not an IP address"),
    help: "write an address such as `192.0.2.1` or `2001:db8::1`",
};
pub const CIDR: FieldFormat = FieldFormat {
    fault: |text| fault_if(cidr(text).is_none(), "is not a CIDR range"),
    help: "write an address and a prefix length, such as `192.0.2.0/24`",
};

pub const STRICT_ADDRESSES_SINCE: u16 = 36;
/// What is refused since then in an address or a range, because programs disagree about its meaning.
pub const UNAMBIGUOUS_ADDRESS: FieldFormat = FieldFormat {
    fault: |text| {
        let (address, length) = text.trim().split_once('/').unwrap_or((text, ""));
        let parsed = ip(address)?;
        let has_zeros = address.parse::<IpAddr>().is_err() || (length.len() > 1 && length.starts_with('0'));
        fault_if(has_zeros, "has a number with a leading zero")
            .or_else(|| fault_if(parsed.to_canonical() != parsed, "is an IPv4 address written as an IPv6 one"))
            .or_else(|| {
                fault_if(cidr(text.trim()).is_some_and(|range| range.addr() != parsed), "has bits set past its prefix")
            })
    },
    help: "write it plainly, as in `192.0.2.1`, `192.0.2.0/24` or `192.0.2.1/32`",
};

pub fn fault_if(holds: bool, fault: &str) -> Option<String> {
    holds.then(|| fault.to_owned())
}

fn said(verdict: Result<(), NameError>) -> Option<String> {
    verdict.err().map(|fault| fault.to_string())
}

fn too_long(text: &str, most: usize) -> Option<String> {
    (text.len() > most).then(|| NameError::TooLong(most).to_string())
}

fn stray(text: &str, allows: impl Fn(char) -> bool) -> Option<String> {
    text.chars().find(|c| !allows(*c)).map(|c| NameError::Character(c).to_string())
}

/// One or more letters, digits and `others`.
fn made_of(text: &str, others: &str) -> Option<String> {
    fault_if(text.is_empty(), "is empty").or_else(|| stray(text, |c| c.is_ascii_alphanumeric() || others.contains(c)))
}

/// The fields of built-in kinds allow leading zeros in an IPv4 address.
pub fn ip(text: &str) -> Option<IpAddr> {
    text.parse().ok().or_else(|| {
        let octets: Vec<u8> = text.splitn(5, '.').map(digits).collect::<Option<_>>()?;
        Some(<[u8; 4]>::try_from(octets).ok()?.into())
    })
}

pub fn cidr(text: &str) -> Option<IpNet> {
    let (address, length) = text.split_once('/')?;
    Some(IpNet::new(ip(address)?, digits(length)?).ok()?.trunc())
}

/// A number with no sign.
pub fn digits<Number: std::str::FromStr>(text: &str) -> Option<Number> {
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}
