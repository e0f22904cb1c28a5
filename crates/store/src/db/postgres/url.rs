//! A `postgres://` URL, read as libpq reads it. No message here repeats any of the text, which may hold a password.

use std::error::Error as _;
use std::fmt;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use super::tls::TlsOptions;
use crate::{Error, Result};

const SCHEMES: [&str; 2] = ["postgres://", "postgresql://"];
/// Where Debian and Red Hat keep the server's socket.
const DEFAULT_HOST: &str = "/var/run/postgresql";
const DEFAULT_PORT: u16 = 5432;
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// With these a dead peer is noticed within half a minute. The URL's own parameters come later, and win.
const DEFAULTS: &str = "application_name=hostintel&keepalives_idle=10&keepalives_interval=5&keepalives_retries=3\
    &tcp_user_timeout=25000";

/// How to reach a PostgreSQL database. It displays without its password or parameters.
#[derive(Clone)]
pub struct PostgresUrl {
    pub(super) config: Config,
    pub(super) tls: TlsOptions,
}

impl PostgresUrl {
    /// `variable` looks up libpq's variables, which fill in what the URL lacks.
    pub(crate) fn parse(url: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let rest = SCHEMES.iter().find_map(|scheme| url.strip_prefix(scheme));
        let rest = rest.ok_or_else(|| invalid("it must begin with postgres:// or postgresql://"))?;
        // Read in any other way, a part of the password would become the host's or the database's name, and be shown.
        if rest.rsplit_once('@').is_some_and(|(credentials, _)| credentials.contains(['@', '/', '?'])) {
            return Err(invalid("write @, / and ? in a password or a parameter as %40, %2F and %3F"));
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut tls = TlsOptions::from_variables(variable);
        let (mut parameters, mut names) = (vec![DEFAULTS], Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').ok_or_else(|| invalid("a parameter has no value"))?;
            names.push(name);
            match tls.parameter(name) {
                Some(setting) => *setting = Some(percent_decode_str(value).decode_utf8_lossy().into_owned()),
                None => parameters.push(parameter),
            }
        }
        let parsed = format!("postgres://{place}?{}", parameters.join("&")).parse::<Config>();
        let mut config = parsed.map_err(|error| match error.source() {
            // What looks like a parameter's name may be the rest of a password with an & in it.
            Some(cause) if !names.contains(&"password") => invalid(cause),
            _ => invalid("a parameter is unknown or has a wrong value; write & in a password as %26"),
        })?;
        fill_in(&mut config, variable)?;
        // A standby would take the connection and then refuse every write.
        if config.get_hosts().len() > 1 && !names.contains(&"target_session_attrs") {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        let mode = tls.mode().map_err(invalid)?;
        let is_remote = |host: &Host| matches!(host, Host::Tcp(_));
        config.ssl_mode(if config.get_hosts().iter().any(is_remote) { mode.for_driver() } else { SslMode::Disable });
        Ok(Self { config, tls })
    }
}

fn fill_in(config: &mut Config, variable: &dyn Fn(&str) -> Option<String>) -> Result<()> {
    if config.get_hosts().is_empty() {
        let addresses: Vec<String> = config.get_hostaddrs().iter().map(ToString::to_string).collect();
        let hosts = if addresses.is_empty() { variable("PGHOST") } else { Some(addresses.join(",")) };
        hosts.as_deref().unwrap_or(DEFAULT_HOST).split(',').for_each(|host| _ = config.host(host));
    }
    if let ([], Some(port)) = (config.get_ports(), variable("PGPORT")) {
        config.port(port.parse().map_err(|_| invalid("PGPORT is not a port"))?);
    }
    if let (None, Some(user)) = (config.get_user(), variable("PGUSER")) {
        config.user(user);
    }
    if let (None, Some(password)) = (config.get_password(), variable("PGPASSWORD")) {
        config.password(password);
    }
    if let (None, Some(name)) = (config.get_dbname(), variable("PGDATABASE")) {
        config.dbname(name);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    Ok(())
}

fn invalid(cause: impl fmt::Display) -> Error {
    Error::BadUrl(cause.to_string())
}

impl fmt::Display for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ports = self.config.get_ports();
        let hosts = self.config.get_hosts().iter().enumerate().map(|(place, host)| {
            let port = ports.get(place).or(ports.first()).unwrap_or(&DEFAULT_PORT);
            match host {
                Host::Tcp(address) if address.contains(':') => format!("[{address}]:{port}"),
                Host::Tcp(name) => format!("{name}:{port}"),
                #[cfg(unix)]
                Host::Unix(folder) => format!("{}:{port}", folder.to_string_lossy().replace('/', "%2F")),
            }
        });
        let user = self.config.get_user().map(|user| format!("{user}@")).unwrap_or_default();
        let hosts = hosts.collect::<Vec<_>>().join(",");
        write!(f, "postgres://{user}{hosts}/{}", self.config.get_dbname().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(url: &str) -> String {
        PostgresUrl::parse(url, &|_| None).map_or_else(|error| error.to_string(), |url| url.to_string())
    }

    #[test]
    fn no_part_of_a_password_is_shown_however_it_is_written() {
        let cases = [
            ("postgresql://u:s3cret@db.example/intel", "postgres://u@db.example:5432/intel"),
            ("postgres://u:s3%40s3#@[2001:db8::1]:6,b.example/i", "postgres://u@[2001:db8::1]:6,b.example:5432/i"),
            ("postgres://db.example/intel?password=s3cret&sslmode=require", "postgres://db.example:5432/intel"),
            ("postgres://u:s3@s3@db.example/intel", "as %40"),
            ("postgres://u:s3/s3@db.example/intel", "as %40"),
            ("postgres://u:s3?s3@db.example/intel", "as %40"),
            ("postgres://db.example/intel?password=s3@s3", "as %40"),
            ("postgres://db.example/intel?password=s3&s3=s3", "as %26"),
            ("postgres://db.example/intel?password=s3&s3", "has no value"),
            ("postgres://u:s3cret/intel", "invalid value for option `port`"),
            ("postgres://u:s3cret@db.example/intel?sslmod=require", "unknown option `sslmod`"),
            ("postgres://db.example/intel?sslmode=s3cret", "sslmode must be"),
            ("mysql://u:s3cret@db.example/intel", "must begin with postgres://"),
        ];
        for (url, expected) in cases {
            let shown = shown(url);
            assert!(shown.contains(expected) && !shown.contains("s3"), "{url}: {shown}");
        }
    }

    #[test]
    fn variables_and_defaults_fill_in_only_what_the_url_lacks() {
        let variable = |name: &str| match name {
            "PGPASSWORD" => Some("from-variable".to_owned()),
            "PGSSLMODE" => Some("require".to_owned()),
            _ => None,
        };
        let read = |url| {
            let config = PostgresUrl::parse(url, &variable).unwrap().config;
            let password = String::from_utf8_lossy(config.get_password().unwrap()).into_owned();
            (password, config.get_ssl_mode(), config.get_keepalives_idle().as_secs(), config.get_target_session_attrs())
        };
        assert_eq!(
            read("postgres://a.example,b.example/intel"),
            ("from-variable".to_owned(), SslMode::Require, 10, TargetSessionAttrs::ReadWrite)
        );
        assert_eq!(
            read("postgres://u:own@a.example/intel?sslmode=disable&keepalives_idle=99"),
            ("own".to_owned(), SslMode::Disable, 99, TargetSessionAttrs::Any)
        );
    }
}
