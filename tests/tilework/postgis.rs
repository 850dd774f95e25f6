//! PostGIS, checked through psql, on the server that `scripts/with-postgis.sh` starts.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslAcceptor, SslMethod};
use openssl::x509::{X509, X509NameBuilder, extension::SubjectAlternativeName};

use crate::support::*;

/// A test's own database, with PostGIS.
pub struct Database {
    pub url: String,
    name: String,
}

fn server_url() -> String {
    std::env::var("TILEWORK_TEST_PG")
        .expect("this test needs a server: run `make test`, or `scripts/with-postgis.sh cargo test`")
}

#[track_caller]
fn psql(url: &str, sql: &str) -> String {
    let output = Command::new("psql").args(["-XqAt", "-P", "null=NULL", url, "-c", sql]).output().unwrap();
    assert!(output.status.success(), "{sql}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

impl Database {
    pub fn new() -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let (server, name) =
            (server_url(), format!("test_{}_{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed)));
        psql(&server, &format!("CREATE DATABASE {name}"));
        let database = Self { url: format!("{}/{name}", server.rsplit_once('/').unwrap().0), name };
        database.sql("CREATE EXTENSION postgis");
        database
    }

    /// What psql prints: a line a row, `|` between values, and `NULL` for a null.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        psql(&self.url, sql)
    }

    /// The dataset's name, quoted for a command line.
    pub fn table(&self, name: &str) -> String {
        shlex::try_quote(&format!("{}#{name}", self.url)).unwrap().into_owned()
    }

    fn columns(&self, table: &str) -> String {
        self.sql(&format!(
            "SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
             FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped"
        ))
    }

    fn copy(&self, from: &str, to: &str, flags: &str) -> String {
        format!("convert {} {} {flags}", self.table(from), self.table(to))
    }

    fn port(&self) -> String {
        self.sql("SHOW port")
    }

    /// A login of the database's name, which may read and make tables.
    fn add_user(&self, password: &str) {
        let name = &self.name;
        self.sql(&format!(
            "CREATE ROLE {name} LOGIN PASSWORD '{password}' IN ROLE pg_read_all_data; GRANT ALL ON SCHEMA public TO {name}"
        ));
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        psql(&server_url(), &format!("DROP DATABASE {} WITH (FORCE)", self.name));
        psql(&server_url(), &format!("DROP ROLE IF EXISTS {}", self.name));
    }
}

#[test]
fn a_shapefile_gets_a_key_an_index_and_statistics_and_comes_back() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    sandbox.layer("a.shp", Some(26910), &[square(0, 0, 1), String::new(), square(5, 5, 1)]);
    let load = format!("convert a.shp {}", db.table("lots"));
    assert_says(&sandbox.run(&load), &["lower case: \"id\"", "\"fid\" is added", "stored as a MultiPolygon"]);
    assert_eq!(db.columns("lots"), "fid bigint, id integer, geom geometry(MultiPolygon,26910)");
    assert_says(&db.sql("SELECT indexdef FROM pg_indexes WHERE tablename = 'lots'"), &["btree (fid)", "gist (geom)"]);
    assert_eq!(db.sql("SELECT count(*) FROM pg_stats WHERE tablename = 'lots'"), "3");
    sandbox.fails(&load, 1, &["exists already", "--overwrite"]);

    db.sql("UPDATE lots SET id = id WHERE fid = 1");
    sandbox.run(&format!("convert {} b.shp", db.table("LOTS")));
    assert_eq!(sandbox.read("b.shp").wkts(), sandbox.read("a.shp").wkts());
    sandbox.run(&format!("{load} --append"));
    assert_eq!(db.sql("SELECT array_agg(fid ORDER BY fid) FROM lots"), "{1,2,3,4,5,6}");
    sandbox.run(&format!("{load} --overwrite --keep-case"));
    assert_eq!(db.sql("SELECT array_agg(\"ID\" ORDER BY fid) FROM lots"), "{0,1,2}");

    db.sql("CREATE VIEW \"a.view\" AS SELECT * FROM lots");
    let info = sandbox.run(&format!("info {}", db.url));
    assert_says(&info, &["#public.lots", "#public.\"a.view\"", "EPSG:26910"]);
    assert!(!info.contains("spatial_ref_sys"));
    sandbox.fails(&format!("info {}", db.table("lot")), 2, &["did you mean \"lots\""]);
    sandbox.fails(&format!("convert a.shp {}", db.table("no.lots")), 1, &["no schema \"no\""]);
}

#[test]
fn every_type_survives_from_table_to_table() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    db.sql(
        r#"CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE TABLE a (fid bigint PRIMARY KEY, b bool, i2 int2, i4 int4, i8 int8, f4 real, f8 float8, n numeric(38,9),
            free numeric, huge numeric, t text, v varchar(5), c char(3), by bytea, d date, tm time, ts timestamp,
            tz timestamptz, u uuid, j json, jb jsonb, ints int[], texts text[], ns numeric(5,2)[], us uuid[],
            grid int[], m mood, ip inet, iv interval, other geometry(LineString, 3857), geom geography(PointZ, 4326));
        INSERT INTO a VALUES (7, true, -32768, 1, 9007199254740993, 0.1, 'NaN', -12345678901234567890123456789.000000001,
            0.00005, 1e60, 'Ж''\中', 'ab', 'x', '\x00ff', '1066-10-14', '23:59:59.999999', '2024-02-29 01:02:03.000004',
            '1969-12-31 23:00-05', gen_random_uuid(), '{"b": 1,  "a": 2}', '[1, null]', '{1,NULL}', '{"a,b",NULL,""}',
            '{0,-1.5}', ARRAY[gen_random_uuid()], '{{1,2},{3,4}}', 'glad', '10.0.0.0/8', '1 mon 2 sec',
            'SRID=3857;LINESTRING (0.1 0, 1 1)', 'POINT Z (1 2 3)');
        INSERT INTO a (fid, ints, n) VALUES (9, '{}', 0), (8, NULL, 10000)"#,
    );
    let said = sandbox.run(&db.copy("a", "b", "--geometry-column GEOM"));
    assert_says(&said, &["\"other\" is read as text", "\"huge\" has over 38 digits"]);
    assert_eq!(db.columns("b"), db.columns("a"));
    assert_eq!(db.sql("TABLE b"), db.sql("TABLE a ORDER BY fid"));
    assert_eq!(db.sql("INSERT INTO b (b) VALUES (true) RETURNING fid"), "10");

    sandbox.run(&db.copy("a", "c", "--columns geom"));
    assert_eq!(db.columns("c"), "fid bigint, geom_2 geography(PointZ,4326), geom geometry(MultiLineString,3857)");
    db.sql("UPDATE a SET d = 'infinity' WHERE fid = 8");
    sandbox.fails(&db.copy("a", "d", ""), 1, &["\"d\" is infinite"]);
    sandbox.run(&db.copy("a", "d", &format!("--rejects {}", db.url)));
    assert_eq!(db.sql("SELECT count(*) FROM pg_tables WHERE tablename LIKE 'rejects%' OR tablename = 'd'"), "2");
}

#[test]
fn any_geometry_name_and_system_is_kept() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    let long = "é".repeat(31);
    db.sql(&format!(
        r#"CREATE SCHEMA "My.Schema";
        CREATE TABLE a ("XMIN" int, "A""b; --" int, "a""B; --" int, "{long}" int, g geometry);
        INSERT INTO a (g) SELECT ST_SetSRID(unnest(ARRAY['POINT EMPTY', 'POINT M (1 2 3)', 'POLYGON EMPTY', NULL,
            'GEOMETRYCOLLECTION ZM (POINT ZM (1 2 3 4), MULTIPOINT ZM (1 2 3 4))', 'LINESTRING (0 0, 1 1)'])::geometry, 4326)"#
    ));
    let odd = r#""My.Schema"."it's ""x""""#;
    assert_says(&sandbox.run(&db.copy("a", odd, "")), &["\"XMIN\" is now \"xmin_2\""]);
    sandbox.run(&db.copy("a", odd, "--append"));
    assert_eq!(db.sql(&format!("SELECT geom FROM {odd}")), db.sql("SELECT g FROM a UNION ALL SELECT g FROM a"));
    let columns =
        format!("fid bigint, xmin_2 integer, a\"b; -- integer, a\"b; --_2 integer, {long} integer, geom geometry");
    assert_eq!(db.columns(&odd.replace('\'', "''")), columns);

    let query = |sql: &str, to: &str| format!("convert {} {} --query \"{sql}\"", db.url, db.table(to));
    let said = sandbox.run(&query("SELECT 1 a, 2 a, 'CIRCULARSTRING Z (0 0 1, 1 1 1, 2 0 1)'::geometry;", "arc"));
    assert_says(&said, &["curves are read as straight", "SRID is 0"]);
    assert_eq!(db.columns("arc"), "fid bigint, a integer, a_2 integer, geom geometry(MultiLineStringZ)");
    sandbox.fails(&query("SELECT g FROM a UNION ALL SELECT geom FROM arc", "x"), 1, &["mixes SRIDs"]);

    sandbox.layer("p.shp", None, &["POINT (1 2)"]);
    let own = "'+proj=laea +lat_0=12 +lon_0=34 +datum=WGS84'";
    for (table, crs, srid) in [("own", own, "910000"), ("again", own, "910000"), ("esri", "ESRI:54009", "54009")] {
        sandbox.run(&format!("convert p.shp {} --crs {crs}", db.table(table)));
        assert_eq!(db.sql(&format!("SELECT ST_SRID(geom) FROM {table}")), srid);
    }
    sandbox.fails(&db.copy("own", "esri", "--append"), 2, &["Mollweide", "--to-crs"]);
}

#[test]
fn the_server_leaves_out_only_what_a_tester_would() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    db.sql(
        "CREATE TABLE a (id int PRIMARY KEY, t text COLLATE \"en-x-icu\", f real, n numeric(5,2), d date, z timestamptz, b bool, g geometry(Point));
         INSERT INTO a VALUES (1, 'a', 0.1, 0.1, '2024-01-01', '2024-01-01 00:30Z', true, 'POINT (0.1 0.1)'),
            (2, 'B', 'NaN', 2, '2024-01-02', '2023-12-31 23:30Z', false, 'POINT (5 5)'),
            (3, 'O''N\\', -1, -3, NULL, NULL, NULL, NULL), (10, NULL, NULL, NULL, NULL, NULL, NULL, 'POINT EMPTY')",
    );
    db.sql(&format!("ALTER DATABASE {} SET TimeZone = 'Asia/Tokyo'", db.name));
    let cases = [
        ("t < 'a'", "2 3", true),
        ("t IN ('O''N\\', 'b')", "3", true),
        ("NOT (T = 'a') AND t LIKE '_'", "2", true),
        ("f = 0.1 OR f > 5", "1 2", true),
        ("n BETWEEN -3 AND 0.1", "1 3", true),
        ("1.5 < id AND id NOT IN ('3')", "2 10", true),
        ("d < '2024-01-01 12:00:00'", "1", true),
        ("z >= '2024-01-01'", "1", true),
        ("b IS NOT TRUE AND t IS DISTINCT FROM 'B'", "3 10", true),
        ("id / 2 = 0.5 AND b", "1", true),
        ("id / 2 = 0.5 OR t IS NULL", "1 10", false),
        ("NOT (id / 2 = 0.5 AND id < 3)", "2 3 10", false),
    ];
    let read = |flags: &str| {
        let said = sandbox.run(&format!("convert {} out.shp --overwrite --columns id {flags}", db.table("a")));
        (sandbox.read("out.shp").column("id").join(" "), said.contains("runs on the server"))
    };
    for (test, ids, is_sent) in cases {
        assert_eq!(read(&format!("--where {}", shlex::try_quote(test).unwrap())), (ids.into(), is_sent), "{test}");
    }
    assert_eq!(read("--bbox 0,0,0.1,0.1"), ("1".into(), true));
}

#[test]
fn appends_fit_the_columns_or_change_nothing() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    db.sql(
        "CREATE TYPE mood AS ENUM ('sad', 'glad');
         CREATE TABLE a (id serial PRIMARY KEY, \"U\" uuid, j jsonb, n numeric(5,2), i int2, v varchar(3), m mood,
            l int8[], d date, z timestamptz, shape geography(Polygon))",
    );
    let append = |values: &str, flags: &str| {
        format!("convert {} {} --append {flags} --query \"SELECT {values}\"", db.url, db.table("a"))
    };
    let triangle = "((0 0,1 0,0 1,0 0))";
    sandbox.run(&append(
        &format!(
            "repeat('a', 32) u, ARRAY[1] j, 0.1::float8 n, 3::float8 i, 'abc' v, 'sad' m, ARRAY[1, 2] l, 5 extra,
             timestamp '2024-01-01' d, timestamp '2024-01-01' z, 'SRID=4326;MULTIPOLYGON ({triangle})'::geometry"
        ),
        "",
    ));
    let rows = || {
        db.sql(
            "SELECT id, left(\"U\"::text, 9), j, n, i, v, m, l, d, z = '2024-01-01Z', ST_AsText(shape), extra FROM a",
        )
    };
    let expected = format!("1|aaaaaaaa-|[1]|0.10|3|abc|sad|{{1,2}}|2024-01-01|t|POLYGON{triangle}|5");
    assert_eq!(rows(), expected);
    let refused = [
        ("0.125::float8 n", "feature 1: \"n\""),
        ("1.5 i", "feature 1: \"i\""),
        ("'007' i", "feature 1: \"i\""),
        ("99999 i", "\"i\" does not fit"),
        ("'abcd' v", "feature 1: \"v\""),
        ("'odd' m", "\"m\" does not fit"),
        ("timestamp '2024-01-01 12:00' d", "feature 1: \"d\""),
        ("1 id", "duplicate key"),
        (&format!("'SRID=4326;MULTIPOLYGON ({triangle},{triangle})'::geometry"), "a MultiPolygon does not fit"),
        (&format!("ST_Force3D('SRID=4326;POLYGON {triangle}'::geometry)"), "Z and M"),
        ("ST_MakeEnvelope(0, 0, 200, 1, 4326)", "longitude 180"),
    ];
    refused.iter().for_each(|(values, cause)| sandbox.fails(&append(values, ""), 1, &[cause]));
    assert_eq!(rows(), expected);
    assert_says(
        &sandbox.run(&append("'abcd' v, 1.5 i", "--truncate")),
        &["it is cut: 1 feature", "it is null: 1 feature"],
    );
    assert_eq!(db.sql("SELECT v, i FROM a WHERE id > 1"), "abc|NULL");
}

#[test]
fn overwriting_keeps_views_and_grants_even_from_the_table_itself() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    db.sql(
        "CREATE TABLE a AS SELECT n id, 'x'::varchar(9) kept, 1 spare, ST_MakePoint(n, n) geom FROM generate_series(1, 90000) n;
         CREATE VIEW v AS SELECT id, kept, geom FROM a; GRANT SELECT ON a TO PUBLIC",
    );
    let said = sandbox.run(&db.copy("a", "a", "--overwrite --where 'id % 2 = 0' --columns id,kept"));
    assert_says(&said, &["views, grants and indexes stay", "\"spare\" is dropped"]);
    let state = "SELECT count(*), max(kept), has_table_privilege('public', 'a', 'SELECT') FROM v";
    assert_eq!(db.sql(state), "45000|x|t");
    sandbox.fails(&db.copy("a", "a", "--overwrite --columns id"), 1, &["view v depends on column kept"]);
    sandbox.fails(&db.copy("a", "v", "--overwrite"), 1, &["not a table"]);
    let query = "--query \"SELECT 1.0 id, 'y' kept, 'POINT (1 2)'::geometry\"";
    sandbox.run(&format!("convert {} {} --overwrite {query}", db.url, db.table("a")));
    assert_eq!(db.sql(state), "1|y|t");
}

#[test]
fn overwriting_empties_partitions_but_not_heirs_and_a_failed_run_changes_no_table() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    db.sql(
        "CREATE TABLE new AS SELECT 2 n; CREATE TABLE parent (n int); CREATE TABLE heir () INHERITS (parent);
         CREATE TABLE whole (n int) PARTITION BY LIST (n); CREATE TABLE part PARTITION OF whole DEFAULT;
         INSERT INTO heir VALUES (1); INSERT INTO whole VALUES (1); CREATE TABLE strict (n int CHECK (n > 5))",
    );
    let write = |tables: &[&str]| {
        let step = |it: &&str| format!("{it} = {{ type = 'Writer', input = 'new', dataset = '{}#{it}' }}\n", db.url);
        let writers: String = tables.iter().map(step).collect();
        sandbox.write("p.toml", format!("[steps]\nnew = {{ type = 'Reader', dataset = '{}#new' }}\n{writers}", db.url));
    };
    let state = "SELECT ARRAY(TABLE parent ORDER BY n), ARRAY(TABLE whole)";
    write(&["parent", "whole", "strict"]);
    sandbox.fails("run p.toml --overwrite", 1, &["check constraint"]);
    assert_eq!(db.sql(state), "{1}|{1}");
    write(&["parent", "whole"]);
    sandbox.run("run p.toml --overwrite");
    assert_eq!(db.sql(state), "{1,2}|{2}");
}

/// A port on loopback that leads to the server, through TLS if given. It hangs up once a client has sent `most_bytes`.
fn proxy(db: &Database, tls: Option<SslAcceptor>, most_bytes: usize) -> u16 {
    fn pass(from: &mut dyn Read, to: &mut dyn Write) -> Option<usize> {
        let mut buffer = [0; 1 << 16];
        match from.read(&mut buffer) {
            Ok(length @ 1..) => to.write_all(&buffer[..length]).ok().map(|()| length),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Some(0),
            _ => None,
        }
    }
    fn relay(mut client: impl Read + Write, socket: &TcpStream, port: &str, most_bytes: usize) -> Option<()> {
        let (mut server, mut sent) = (TcpStream::connect(format!("127.0.0.1:{port}")).unwrap(), 0);
        [socket, &server].iter().for_each(|it| it.set_read_timeout(Some(Duration::from_millis(1))).unwrap());
        while sent < most_bytes {
            sent += pass(&mut client, &mut server)? + pass(&mut server, &mut client)?;
        }
        None
    }
    let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), db.port());
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let (tls, server) = (tls.clone(), server.clone());
            std::thread::spawn(move || {
                let Some(tls) = tls else { return relay(&socket, &socket, &server, most_bytes) };
                socket.read_exact(&mut [0; 8]).and_then(|()| socket.write_all(b"S")).ok()?;
                relay(tls.accept(&socket).ok()?, &socket, &server, most_bytes)
            });
        }
    });
    port
}

#[test]
fn a_lost_connection_leaves_the_earlier_table_whole_and_never_a_shorter_file() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    db.sql(
        "CREATE TABLE big AS SELECT md5(n::text) FROM generate_series(1, 50000) n;
         CREATE TABLE bare AS SELECT 'old' md5; CREATE TABLE granted AS TABLE bare; GRANT SELECT ON granted TO PUBLIC",
    );
    let cut = db.url.replace(&format!(":{}/", db.port()), &format!(":{}/", proxy(&db, None, 500_000)));
    for (table, flag) in [("bare", "--overwrite"), ("granted", "--overwrite"), ("bare", "--append"), ("new", "")] {
        sandbox.fails(&format!("convert {} {cut}#{table} {flag}", db.table("big")), 1, &[&format!("#{table}")]);
    }
    assert_eq!(db.sql("SELECT *, to_regclass('new') FROM bare, granted"), "old|old|NULL");
    sandbox.fails(&format!("convert {cut}#big out.shp"), 1, &["#big"]);
}

fn certificate() -> (X509, PKey<Private>) {
    let key = PKey::ec_gen("prime256v1").unwrap();
    let (mut name, mut builder) = (X509NameBuilder::new().unwrap(), X509::builder().unwrap());
    name.append_entry_by_text("CN", "test").unwrap();
    let name = name.build();
    builder.set_version(2).unwrap();
    builder.set_subject_name(&name).and(builder.set_issuer_name(&name)).and(builder.set_pubkey(&key)).unwrap();
    let day = |days| openssl::asn1::Asn1Time::days_from_now(days).unwrap();
    builder.set_not_before(&day(0)).and(builder.set_not_after(&day(1))).unwrap();
    let host = SubjectAlternativeName::new().dns("localhost").build(&builder.x509v3_context(None, None)).unwrap();
    builder.append_extension(host).and(builder.sign(&key, openssl::hash::MessageDigest::sha256())).unwrap();
    (builder.build(), key)
}

#[test]
fn each_sslmode_checks_what_it_promises() {
    let (sandbox, db, (ours, key)) = (Sandbox::new(), Database::new(), certificate());
    sandbox.write("ours.crt", ours.to_pem().unwrap());
    sandbox.write("other.crt", certificate().0.to_pem().unwrap());
    let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
    tls.set_certificate(&ours).and(tls.set_private_key(&key)).unwrap();
    let (plain, secure) = (db.port(), proxy(&db, Some(tls.build()), usize::MAX).to_string());
    let cases = [
        ("127.0.0.1", &secure, "require", "features  1"),
        ("127.0.0.1", &secure, "verify-ca&sslrootcert=ours.crt", "features  1"),
        ("localhost", &secure, "verify-full&sslrootcert=ours.crt", "features  1"),
        ("127.0.0.1", &secure, "verify-full&sslrootcert=ours.crt", "mismatch"),
        ("localhost", &secure, "verify-full&sslrootcert=other.crt", "verify failed"),
        ("localhost", &secure, "verify-full&sslrootcert=system", "verify failed"),
        ("localhost", &secure, "require&sslrootcert=other.crt", "verify failed"),
        ("localhost", &secure, "verify-ca", "needs a root certificate"),
        ("127.0.0.1", &plain, "require", "does not support TLS"),
        ("127.0.0.1", &plain, "verify_full", "did you mean \"verify-full\""),
    ];
    for (host, port, mode, expected) in cases {
        let url = format!("{}?host={host}&hostaddr=127.0.0.1&port={port}&sslmode={mode}", db.url);
        let output = sandbox
            .command(&format!("info '{url}' --query 'SELECT 1'"))
            .env("HOME", sandbox.path(""))
            .output()
            .unwrap();
        assert_says(&String::from_utf8([output.stdout, output.stderr].concat()).unwrap(), &[expected]);
    }
}

#[test]
fn variables_files_and_sockets_work_as_for_psql() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    db.add_user("a:b");
    let (name, port, socket) = (db.name.as_str(), db.port(), db.sql("SHOW unix_socket_directories"));
    let connects = |url: &str, variables: &[(&str, &str)]| {
        let mut command = sandbox.command(&format!("info {url} --query 'SELECT 1'"));
        command.env("HOME", sandbox.path("")).envs([("PGHOST", "127.0.0.1"), ("PGPORT", &port), ("PGUSER", name)]);
        command.envs(variables.iter().copied()).output().unwrap().status.success()
    };
    assert!(!connects("postgresql://", &[]));
    assert!(connects("postgresql://", &[("PGPASSWORD", "a:b")]));
    assert!(connects(&db.url, &[("PGPASSWORD", "wrong")]));
    sandbox.write(".pg_service.conf", "[other]\npassword=no\n[gis]\n# ours\npassword=a:b\n");
    assert!(connects("postgresql://?service=gis", &[]));
    let set_mode = |file, mode| std::fs::set_permissions(sandbox.path(file), PermissionsExt::from_mode(mode)).unwrap();
    for (file, variables) in [("named", &[("PGPASSFILE", "named")][..]), (".pgpass", &[])] {
        sandbox.write(file, format!("*:1:*:*:wrong\r\n*:{port}:{name}:{name}:a\\:b\r\n"));
        set_mode(file, 0o644);
        assert!(!connects("postgresql://", variables));
        set_mode(file, 0o600);
        assert!(connects("postgresql://", variables));
    }
    assert!(connects(&format!("postgresql:///{name}?host={socket}"), &[]));
}

#[test]
fn a_password_shows_nowhere() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    db.add_user("s3cret@#/?s3cret");
    db.sql("CREATE TABLE a AS SELECT 1 n");
    let (name, port) = (&db.name, db.port());
    let urls = [
        format!("postgresql://{name}:s3cret@#/?s3cret@127.0.0.1:{port}/{name}"),
        format!("postgresql://127.0.0.1:{port}/{name}?user={name}&password=s3cret%40%23%2F%3Fs3cret"),
    ];
    for url in urls {
        sandbox.write("good.toml", format!("[steps.a]\ntype = 'Reader'\ndataset = '{url}#a'\n[steps.b]\ntype = 'Writer'\ninput = 'a'\ndataset = '{url}#b'"));
        sandbox.write("bad.toml", format!("[steps.a]\ntype = 'Reader'\ndataset = '{url}#missing'"));
        let lines = [
            (format!("convert '{url}#a' '{url}#b' --overwrite --report report.json"), 0),
            (format!("convert '{url}#a' '{url}#b' --print-pipeline"), 0),
            (format!("info '{url}'"), 0),
            ("check good.toml --overwrite".into(), 0),
            ("run good.toml".into(), 1),
            ("run bad.toml".into(), 2),
            (format!("info '{}'", url.replace("s3cret", "s3cret2")), 1),
            (format!("info a '{url}'"), 2),
        ];
        for (line, expected) in lines {
            let (status, said) = sandbox.try_run(&line);
            assert!(status == expected && !said.contains("s3cret"), "{line}: {status}\n{said}");
        }
        assert!(!String::from_utf8(sandbox.bytes("report.json")).unwrap().contains("s3cret"));

        let mut waiting = sandbox.command(&format!("info '{url}' --query 'SELECT pg_sleep(60)::text'"));
        let mut waiting = waiting.stderr(Stdio::null()).spawn().unwrap();
        let asleep = format!("FROM pg_stat_activity WHERE usename = '{name}' AND wait_event = 'PgSleep'");
        while db.sql(&format!("SELECT pid {asleep}")).is_empty() {
            assert!(waiting.try_wait().unwrap().is_none());
        }
        let shown = std::fs::read_to_string(format!("/proc/{}/cmdline", waiting.id())).unwrap();
        db.sql(&format!("SELECT pg_terminate_backend(pid, 5000) {asleep}"));
        assert_eq!(waiting.wait().unwrap().code(), Some(1));
        assert!(shown.contains("postgresql://") && !shown.contains("s3cret"), "{shown}");
    }
}

#[test]
fn appending_guesses_neither_a_system_nor_a_dates_order() {
    let (sandbox, database) = (Sandbox::new(), Database::new());
    sandbox.write("good.csv", "day,longitude,latitude\n2024-02-01,5,50\n");
    sandbox.write("metres.csv", "day,x,y\n2024-02-01,500000,5000000\n");
    sandbox.write("dates.csv", "day,longitude,latitude\n01/02/2024,5,50\n");
    let line = |file: &str| format!("convert {file} {} --append", database.table("Visits"));
    assert_says(&sandbox.run(&line("good.csv")), &["the table is named \"visits\""]);
    sandbox.fails(&line("metres.csv"), 1, &["has no coordinate system", "--crs"]);
    sandbox.fails(&line("dates.csv"), 1, &["not a date with its year first"]);
    assert_eq!(database.sql("SELECT day FROM Visits"), "2024-02-01");
}
