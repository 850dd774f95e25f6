//! Opens a session, with TLS as `sslmode` means it to psql.

use std::error::Error as _;
use std::path::Path;

use openssl::ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode};
use openssl::x509::store::{X509Lookup, X509StoreBuilder};
use openssl::x509::{X509, verify::X509VerifyFlags};
use postgres::config::SslMode;
use postgres::error::SqlState;
use postgres::{Client, NoTls};
use postgres_openssl::MakeTlsConnector;

use super::settings::Settings;
use crate::error::{Error, InFile, Result, fails_the_run};
use crate::formats::Dataset;

/// Values as text keep every digit, PostGIS is found in any schema, and no lock is awaited for ever.
const SESSION: &str = "
    SET standard_conforming_strings = on; SET extra_float_digits = 3; SET DateStyle = ISO;
    SELECT set_config('lock_timeout', '60s', false) WHERE current_setting('lock_timeout') = '0';
    SELECT set_config('search_path', current_setting('search_path') || ',' || extnamespace::regnamespace, false)
    FROM pg_extension WHERE extname = 'postgis' AND current_schema() IS NOT NULL";

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

pub fn connect(dataset: &Dataset) -> Result<Client> {
    let not_a_url = || Error::usage("a PostGIS dataset is a URL").help("write postgresql://user@host/db#schema.table");
    let servers = Settings::of(dataset.url().ok_or_else(not_a_url)?)?.each_server();
    let (first, others) = servers.split_first().expect("there is a default");
    let mut client = others.iter().fold(connect_to(first), |client, next| client.or_else(|_| connect_to(next)))?;
    client.batch_execute(SESSION)?;
    Ok(client)
}

fn connect_to(settings: &Settings) -> Result<Client> {
    let (mut config, mode) = (settings.config()?, settings.get("sslmode").unwrap_or("prefer"));
    if !MODES.contains(&mode) {
        return Err(Error::usage(format!("\"{mode}\" is not an sslmode")).suggest(mode, MODES));
    }
    let client = if mode == "disable" || settings.is_socket() {
        config.ssl_mode(SslMode::Disable).connect(NoTls)
    } else {
        let is_optional = matches!(mode, "allow" | "prefer");
        config.ssl_mode(if is_optional { SslMode::Prefer } else { SslMode::Require }).connect(tls(settings, mode)?)
    };
    client.map_err(|cause| {
        let error = Error::from(cause).within("cannot connect");
        match error.to_string().contains("password") {
            true => error.help("give the password in the URL, in PGPASSWORD, or in a ~/.pgpass with mode 0600"),
            false => error,
        }
    })
}

fn tls(settings: &Settings, mode: &str) -> Result<MakeTlsConnector> {
    let mut builder = SslConnector::builder(SslMethod::tls_client())?;
    postgres_openssl::set_postgresql_alpn(&mut builder)?;
    let root = settings.file("sslrootcert", ".postgresql/root.crt");
    let trusts_system = root.as_deref() == Some(Path::new("system"));
    match root {
        // Anyone can get a public certificate for some name, so only the name proves anything.
        Some(_) if trusts_system && mode != "verify-full" => {
            return Err(Error::usage("sslrootcert=system needs sslmode=verify-full"));
        }
        Some(_) if trusts_system => {}
        Some(root) => {
            let mut store = X509StoreBuilder::new()?;
            for certificate in X509::stack_from_pem(&std::fs::read(&root).in_file(&root)?).in_file(&root)? {
                store.add_cert(certificate)?;
            }
            if let Some(revoked) = settings.file("sslcrl", ".postgresql/root.crl") {
                store.add_lookup(X509Lookup::file())?.load_crl_file(&revoked, SslFiletype::PEM).in_file(&revoked)?;
                store.set_flags(X509VerifyFlags::CRL_CHECK | X509VerifyFlags::CRL_CHECK_ALL)?;
            }
            builder.set_cert_store(store.build());
        }
        None if mode.starts_with("verify") => {
            return Err(Error::usage(format!("sslmode={mode} needs a root certificate"))
                .help("name its file with sslrootcert=…, or trust the system's with sslrootcert=system"));
        }
        None => builder.set_verify(SslVerifyMode::NONE),
    }
    if let Some(certificate) = settings.file("sslcert", ".postgresql/postgresql.crt") {
        let key = settings.file("sslkey", ".postgresql/postgresql.key").unwrap_or_else(|| certificate.clone());
        builder.set_certificate_chain_file(&certificate).in_file(&certificate)?;
        builder.set_private_key_file(&key, SslFiletype::PEM).in_file(&key)?;
    }
    let (mut connector, checks_name) = (MakeTlsConnector::new(builder.build()), mode == "verify-full");
    connector.set_callback(move |connection, _| {
        connection.set_verify_hostname(checks_name);
        Ok(())
    });
    Ok(connector)
}

fails_the_run!(openssl::error::ErrorStack);

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        let Some(said) = error.as_db_error() else {
            return Self::failed(error.source().map_or(error.to_string(), |cause| format!("{error}: {cause}")));
        };
        let parts: Vec<&str> = [Some(said.message()), said.detail(), said.where_()].into_iter().flatten().collect();
        let failure = Self::failed(parts.join("; "));
        match *said.code() {
            SqlState::LOCK_NOT_AVAILABLE => failure.help("another session is using the table: try when it has ended"),
            SqlState::DEPENDENT_OBJECTS_STILL_EXIST => failure.help("change or drop that first, or write a new table"),
            SqlState::UNIQUE_VIOLATION => {
                failure.help("to have the table number new rows, leave its key out with --columns")
            }
            _ => said.hint().into_iter().fold(failure, Self::help),
        }
    }
}

/// The server's own message, from an error of a COPY stream.
pub fn stream_error(error: std::io::Error) -> Error {
    error.downcast::<postgres::Error>().map_or_else(Error::from, Error::from)
}
