//! Connection settings as psql finds them: in the URL, then the service file, then the `PG*` variables.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};

/// Each key with its variable, if it has one.
const KEYS: [(&str, &str); 23] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcrl", "PGSSLCRL"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("tcp_user_timeout", ""),
];

#[derive(Clone, Default)]
pub struct Settings(BTreeMap<&'static str, String>);

impl Settings {
    pub fn of(url: &str) -> Result<Self> {
        let mut settings = Self::default();
        settings.add_url(url)?;
        if let Some(service) = settings.get("service").map(String::from).or_else(|| std::env::var("PGSERVICE").ok()) {
            settings.add_service(&service)?;
        }
        for (key, variable) in KEYS {
            settings.add(key, &std::env::var(variable).unwrap_or_default())?;
        }
        settings.add("user", &whoami::username().unwrap_or_default())?;
        let user = settings.get("user").unwrap_or_default().to_owned();
        settings.add("dbname", &user)?;
        settings.add("application_name", "tilework")?;
        settings.add("connect_timeout", "30")?;
        settings.add("keepalives_idle", "60")?;
        Ok(settings)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The file that `key` names, or else its usual place in the home folder.
    pub fn file(&self, key: &str, usual: &str) -> Option<PathBuf> {
        self.get(key).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(usual)).filter(|it| it.exists()))
    }

    /// An earlier value stays.
    fn add(&mut self, key: &str, value: &str) -> Result<()> {
        let known = KEYS.map(|(key, _)| key);
        // The key is not quoted, since it may be the rest of a password.
        let unknown = || Error::usage("the connection has a setting that is unknown").suggest(key, known);
        let key = known.into_iter().find(|it| it.eq_ignore_ascii_case(key)).ok_or_else(unknown)?;
        if !value.is_empty() {
            self.0.entry(key).or_insert_with(|| value.to_owned());
        }
        Ok(())
    }

    fn add_url(&mut self, url: &str) -> Result<()> {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        // People do not escape their passwords, so `?` and `@` count only where they must.
        let starts_query = |at: &usize| {
            let key = rest[at + 1..].split('=').next().unwrap_or_default();
            !rest[*at..].contains('@') || KEYS.iter().any(|(known, _)| known.eq_ignore_ascii_case(key))
        };
        let query_at = rest.match_indices('?').map(|(at, _)| at).find(starts_query);
        let (rest, query) = query_at.map_or((rest, ""), |at| (&rest[..at], &rest[at + 1..]));
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = split(login, ':');
        let (servers, database) = split(rest, '/');
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
        let options = query.split('&').filter(|it| !it.is_empty()).map(|it| split(it, '='));
        options.chain(parts).try_for_each(|(key, value)| self.add(key, &percent_decode_str(value).decode_utf8_lossy()))
    }

    fn add_service(&mut self, service: &str) -> Result<()> {
        let own = std::env::var_os("PGSERVICEFILE").map(PathBuf::from);
        let own = own.or_else(|| Some(std::env::home_dir()?.join(".pg_service.conf")));
        let common = std::env::var_os("PGSYSCONFDIR").map(|folder| PathBuf::from(folder).join("pg_service.conf"));
        for text in [own, common].into_iter().flatten().filter_map(|path| std::fs::read_to_string(path).ok()) {
            let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
            if lines.any(|line| line == format!("[{service}]")) {
                let mut pairs = lines.take_while(|line| !line.starts_with('[')).map(|line| split(line, '='));
                return pairs.try_for_each(|(key, value)| self.add(key.trim(), value.trim()));
            }
        }
        Err(Error::usage(format!("there is no service \"{service}\""))
            .help("define it in ~/.pg_service.conf, or in the file that PGSERVICEFILE names"))
    }

    /// The settings for each server that is listed, in order.
    pub fn each_server(&self) -> Vec<Self> {
        let list = |key| self.get(key).unwrap_or_default().split(',').collect::<Vec<_>>();
        let (hosts, ports) = (list("host"), list("port"));
        let socket_folder = if std::path::Path::new("/run/postgresql").is_dir() { "/run/postgresql" } else { "/tmp" };
        let server = |(at, host): (usize, &&str)| {
            let host = if host.is_empty() { self.get("hostaddr").unwrap_or(socket_folder) } else { host };
            let port = Some(*ports.get(at).unwrap_or(&ports[0])).filter(|it| !it.is_empty()).unwrap_or("5432");
            let mut one = self.clone();
            one.0.extend([("host", host.to_owned()), ("port", port.to_owned())]);
            one
        };
        hosts.iter().enumerate().map(server).collect()
    }

    pub fn is_socket(&self) -> bool {
        self.get("hostaddr").is_none() && self.get("host").is_some_and(|host| host.starts_with('/'))
    }

    /// The settings that the `postgres` crate understands, without those of TLS.
    pub fn config(&self) -> Result<postgres::Config> {
        let ours = ["password", "passfile", "service", "sslmode", "sslrootcert", "sslcert", "sslkey", "sslcrl"];
        let pair = |(key, value): (_, &String)| format!("{key}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
        let text: String = self.0.iter().filter(|(key, _)| !ours.contains(key)).map(pair).collect();
        let mut config: postgres::Config = text.parse().map_err(|it| Error::usage(Error::from(it).to_string()))?;
        if let Some(password) = self.get("password").map(String::from).or_else(|| self.saved_password()) {
            config.password(password);
        }
        Ok(config)
    }

    /// Like psql, this ignores a file that others may read.
    fn saved_password(&self) -> Option<String> {
        let path = self.file("passfile", ".pgpass")?;
        path.metadata().ok().filter(|file| file.permissions().mode() & 0o077 == 0)?;
        let matches = |(key, field): (&str, &String)| {
            field == "*" || self.get(key) == Some(field) || (key == "host" && field == "localhost" && self.is_socket())
        };
        let is_ours = |fields: &Vec<String>| ["host", "port", "dbname", "user"].into_iter().zip(fields).all(matches);
        let text = std::fs::read_to_string(path).ok()?;
        text.lines().map(password_fields).filter(is_ours).find_map(|fields| fields.into_iter().nth(4))
    }
}

fn split(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').map(|ipv6| split(ipv6, ']')) {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => split(server, ':'),
    }
}

fn password_fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut letters) = (Vec::new(), String::new(), line.chars());
    while let Some(letter) = letters.next() {
        match letter {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(letters.next().unwrap_or('\\')),
            _ => field.push(letter),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_read_as_people_write_them() {
        let cases = [
            ("postgres://me:p@s?s/#@db:1/g%20is", "dbname=g is host=db password=p@s?s/# port=1 user=me"),
            ("postgres://[::1]:1,b/gis?user=me@corp", "dbname=gis host=::1,b port=1, user=me@corp"),
            ("postgres://%2Ftmp/?sslmode=require", "host=/tmp sslmode=require"),
        ];
        for (url, expected) in cases {
            let mut settings = Settings::default();
            settings.add_url(url).unwrap();
            let pairs: Vec<String> = settings.0.iter().map(|(key, value)| format!("{key}={value}")).collect();
            assert_eq!(pairs.join(" "), expected);
        }
    }
}
