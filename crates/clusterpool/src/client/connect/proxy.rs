//! Which proxy the environment chooses for a server, by the rules of Go's `httpproxy`.
//!
//! kube's rules differ: it proxies loopback, refuses a `NO_PROXY` with a trailing comma, and exempts no subdomains.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

/// `variable` reads the environment.
pub(super) fn from_environment(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<Uri> {
    let read = |name: &str| {
        [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|value| !value.trim().is_empty())
    };
    let (proxy, default_port) = match server.scheme_str() {
        Some("http") => (read("HTTP_PROXY")?, 80),
        _ => (read("HTTPS_PROXY")?, 443),
    };
    let (host, port) = (unbracketed(server.host()?).to_lowercase(), server.port_u16().unwrap_or(default_port));
    let exemptions = read("NO_PROXY").unwrap_or_default().to_lowercase();
    if is_loopback(&host) || exemptions.split(',').any(|entry| exempts(entry.trim(), &host, port)) {
        return None;
    }
    // Go ignores a value that is no URL.
    parse(&proxy)
}

pub(super) fn parse(proxy: &str) -> Option<Uri> {
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    format!("{scheme}{}", proxy.trim()).parse().ok()
}

fn unbracketed(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

fn address(host: &str) -> Option<IpAddr> {
    unbracketed(host).parse().ok().as_ref().map(IpAddr::to_canonical)
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || address(host).is_some_and(|address| address.is_loopback())
}

fn exempts(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':').filter(|_| address(entry).is_none()) {
        Some((name, only_port)) if only_port.parse() == Ok(port) => name,
        Some(_) => return false,
        None => entry,
    };
    if let Some(address_of_host) = address(host) {
        return address(name) == Some(address_of_host);
    }
    let parent = name.strip_prefix("*.").or(name.strip_prefix('.')).unwrap_or(name);
    !parent.is_empty() && (host == name || host.ends_with(&format!(".{parent}")))
}

#[cfg(test)]
mod tests {
    fn proxy(server: &str, environment: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| environment.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into());
        super::from_environment(&server.parse().unwrap(), variable).map(|proxy| proxy.to_string())
    }

    #[test]
    fn the_scheme_chooses_the_variable() {
        let environment = [("HTTPS_PROXY", ""), ("https_proxy", "secure:1"), ("HTTP_PROXY", "socks5://plain:2")];
        assert_eq!(proxy("https://api.test", &environment).unwrap(), "http://secure:1/");
        assert_eq!(proxy("http://api.test", &environment).unwrap(), "socks5://plain:2/");
        assert_eq!(proxy("http://api.test", &environment[..2]), None);
    }

    #[test]
    fn loopback_and_no_proxy_are_exempt_as_in_go() {
        for (host, no_proxy, is_exempt) in [
            ("localhost:6443", "", true),
            ("127.3.2.1", "", true),
            ("[::1]:6443", "", true),
            ("api.corp.test", ",, ", false),
            ("api.corp.test", "other, CORP.test,", true),
            ("api.corp.test", "other,*", true),
            ("api.corp.test", "*.corp.test", true),
            ("corp.test", ".corp.test", false),
            ("notcorp.test", "corp.test", false),
            ("api.corp.test", "corp.test:443", true),
            ("api.corp.test:6443", "corp.test:443", false),
            ("192.0.2.7", "192.0.2.0/24", true),
            ("192.0.2.7:6443", "192.0.2.7:6443", true),
            ("192.0.2.7", "2.7", false),
            ("[2001:db8::1]", "2001:db8::1", true),
            ("[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
        ] {
            let chosen = proxy(&format!("https://{host}"), &[("HTTPS_PROXY", "http://p:1"), ("no_proxy", no_proxy)]);
            assert_eq!(chosen.is_none(), is_exempt, "{host} under {no_proxy:?}");
        }
    }
}
