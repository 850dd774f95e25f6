//! Reads a table, a view or a query, in one snapshot.

use std::io::BufRead;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use postgres::Client;

use super::catalog::{self, Table};
use super::connection::{connect, stream_error};
use super::decode::Decoder;
use super::geometry_column::GeometryColumn;
use super::names::TableName;
use super::selection::{Relation, SourceColumn};
use super::{COPY_HEADER, COPY_TRAILER, filter, srid};
use crate::error::{Error, Result};
use crate::feature::{BATCH_BYTES, BATCH_ROWS, Schema};
use crate::formats::input::{Chunk, Input, Source};
use crate::threads::without_panic;

/// While the server is silent, an empty chunk this often lets the run notice that it should stop.
const HEARTBEAT: Duration = Duration::from_millis(50);

pub fn layers(source: &Source<'_>) -> Result<Vec<String>> {
    match source.options.postgis.query {
        Some(_) => Ok(vec!["query".into()]),
        None => catalog::layers(&mut connect(source.dataset)?),
    }
}

pub fn open(source: &Source<'_>) -> Result<Input> {
    let mut client = connect(source.dataset)?;
    // A scan that starts midway, or is shared among workers, would give rows in another order each time.
    client.batch_execute(
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
         SET synchronize_seqscans = off; SET max_parallel_workers_per_gather = 0",
    )?;
    let (relation, order) = relation(&mut client, source)?;
    let geometry = choose_geometry(&relation, source)?;
    let attributes = relation.columns.iter().filter(|column| geometry.is_none_or(|it| it.alias != column.alias));
    let selected = attributes.map(|it| relation.select(&mut client, it, source.notes)).collect::<Result<Vec<_>>>()?;
    let mut schema = Schema { fields: selected.iter().map(|it| it.field.clone()).collect(), ..Schema::default() };
    let mut values: Vec<String> = selected.iter().map(|it| it.sql.clone()).collect();

    let mut tests = Vec::new();
    if let Some(test) = &source.hints.filter {
        let is_unicode = client.query_one("SELECT getdatabaseencoding() = 'UTF8'", &[])?.get(0);
        tests.extend(filter::translate(test, &schema, &values, is_unicode));
        source.notes.say(match tests.is_empty() {
            true => "where is tested here, since the server would give it another meaning",
            false => "where runs on the server, and the rows left out there are not counted",
        });
    }
    if let Some(column) = geometry {
        let (declared, alias) = (GeometryColumn::parse(&column.sql_type).unwrap_or_default(), &column.alias);
        schema.geometry = declared.geometry_type();
        if source.options.crs.is_none() {
            let srid = if declared.srid == 0 { only_srid(&mut client, &relation, column)? } else { declared.srid };
            schema.crs = srid::crs_of(&mut client, srid, declared.is_geography)?;
            if schema.crs.is_none() {
                source.notes.say(format!("the SRID is {srid}, so the coordinate system is unknown"));
            }
        }
        if let Some(edges) =
            source.hints.bbox.map(|bbox| bbox.edges().map(|edge| format!("'{:e}'", edge.clamp(-1e38, 1e38))))
        {
            tests.push(format!("{alias}::geometry && ST_MakeEnvelope({}, {})", edges.join(", "), declared.srid));
            source.notes.say("bbox runs on the server, and the rows left out there are not counted");
        }
        values.push(format!("ST_AsBinary({alias})"));
    }
    let tests: String = tests.iter().map(|test| format!(" AND {test}")).collect();
    let copy = format!(
        "COPY (SELECT {} FROM {} WHERE true{tests}{order}) TO STDOUT (FORMAT binary)",
        values.join(", "),
        relation.from
    );
    let decoder =
        Decoder { fields: schema.fields.clone(), has_geometry: geometry.is_some(), notes: source.notes.clone() };
    Ok(Input { schema, chunks: Box::new(chunks(client, copy, Arc::new(decoder))) })
}

/// What is read, and its `ORDER BY`.
fn relation(client: &mut Client, source: &Source<'_>) -> Result<(Relation, String)> {
    let layer = match (&source.options.postgis.query, &source.dataset.layer) {
        (Some(_), Some(_)) => return Err(Error::usage("give a table or a query, not both").at_key("query")),
        (Some(query), None) => {
            let query = query.trim_end_matches(|letter: char| letter == ';' || letter.is_whitespace());
            let relation = Relation::describe(client, query).map_err(|error| error.at_key("query"))?;
            return Ok((relation, String::new()));
        }
        (None, Some(layer)) => layer.clone(),
        (None, None) => {
            let mut layers = catalog::layers(client)?;
            layers.swap_remove(source.dataset.choose_layer(&layers)?)
        }
    };
    let Some(table) = Table::find(client, &TableName::parse(&layer)?)? else {
        let layers = catalog::layers(client)?;
        let names = layers.iter().map(|it| it.strip_prefix("public.").filter(|_| !layer.contains('.')).unwrap_or(it));
        return Err(Error::usage(format!("there is no table or view {layer}")).suggest(&layer, names));
    };
    let relation = Relation::describe(client, &format!("SELECT * FROM {}", table.sql))?;
    let ranks = table.columns(client)?.into_iter().map(|column| column.key_rank);
    let mut key: Vec<_> = ranks.zip(&relation.columns).filter_map(|(rank, it)| Some((rank?, &it.alias))).collect();
    key.sort();
    // Qualified, or it would mean the output column, which may be the key's text.
    let key: Vec<String> = key.iter().map(|(_, alias)| format!("source.{alias}")).collect();
    let order = if key.is_empty() { String::new() } else { format!(" ORDER BY {}", key.join(", ")) };
    Ok((relation, order))
}

fn choose_geometry<'a>(relation: &'a Relation, source: &Source<'_>) -> Result<Option<&'a SourceColumn>> {
    let spatial: Vec<&SourceColumn> = relation.columns.iter().filter(|column| column.is_spatial()).collect();
    let chosen = match &source.options.postgis.geometry_column {
        None => spatial.first(),
        Some(name) => {
            let loosely = || spatial.iter().find(|it| it.name.to_lowercase() == name.to_lowercase());
            let unknown = || {
                let error = Error::usage(format!("there is no geometry column \"{name}\"")).at_key("geometry_column");
                error.suggest(name, spatial.iter().map(|it| &it.name))
            };
            Some(spatial.iter().find(|it| it.name == *name).or_else(loosely).ok_or_else(unknown)?)
        }
    };
    let Some(chosen) = chosen else { return Ok(None) };
    for other in spatial.iter().filter(|it| it.alias != chosen.alias) {
        source.notes.say(format!(
            "the geometry_column is \"{}\", so \"{}\" is read as text (hexadecimal EWKB)",
            chosen.name, other.name
        ));
    }
    Ok(Some(chosen))
}

/// For a column that declares none.
fn only_srid(client: &mut Client, relation: &Relation, column: &SourceColumn) -> Result<i32> {
    let SourceColumn { name, alias, .. } = column;
    let srids = format!(
        "SELECT coalesce(min(ST_SRID({alias})), 0), coalesce(max(ST_SRID({alias})), 0) FROM {}
         WHERE NOT ST_IsEmpty({alias}::geometry)",
        relation.from
    );
    let row = client.query_one(&srids, &[])?;
    match (row.get(0), row.get::<_, i32>(1)) {
        (least, most) if least == most => Ok(least),
        (least, most) => Err(Error::failed(format!("\"{name}\" mixes SRIDs, such as {least} and {most}"))
            .help("bring them into one with ST_Transform in a query, or say which they all are with --crs")),
    }
}

/// The stream borrows its client, so a thread holds both. It starts when the first chunk is asked for.
fn chunks(mut client: Client, copy: String, decoder: Arc<Decoder>) -> impl Iterator<Item = Result<Chunk>> + Send {
    let start = move || {
        let (sender, receiver) = mpsc::sync_channel(2);
        std::thread::spawn(move || {
            let send = |rows| sender.send(Ok(rows)).map_err(|_| Error::stopped());
            if let Err(error) = without_panic(|| receive(&mut client, &copy, send)) {
                sender.send(Err(error)).ok();
            }
        });
        std::iter::from_fn(move || match receiver.recv_timeout(HEARTBEAT) {
            Err(RecvTimeoutError::Timeout) => Some(Ok(Vec::new())),
            received => received.ok(),
        })
    };
    std::iter::once_with(start).flatten().map(move |rows| {
        let (rows, decoder) = (rows?, decoder.clone());
        Ok(Box::new(move || decoder.decode(&rows)) as Chunk)
    })
}

fn receive(client: &mut Client, copy: &str, send: impl Fn(Vec<u8>) -> Result<()>) -> Result<()> {
    let (mut stream, mut rows, mut count, mut header) = (client.copy_out(copy)?, Vec::new(), 0, COPY_HEADER);
    loop {
        // The protocol sends each row as one message.
        let message = stream.fill_buf().map_err(stream_error)?;
        let (length, row) = (message.len(), message.strip_prefix(std::mem::take(&mut header)));
        match row {
            Some(COPY_TRAILER) => break,
            Some(row @ [_, ..]) => rows.extend_from_slice(row),
            _ => return Err(Error::failed("the server's answer is cut short")),
        }
        stream.consume(length);
        count += 1;
        if count == BATCH_ROWS || rows.len() >= BATCH_BYTES {
            let next = Vec::with_capacity(rows.len().min(BATCH_BYTES) * 9 / 8);
            send(std::mem::replace(&mut rows, next))?;
            count = 0;
        }
    }
    drop(stream);
    client.batch_execute("COMMIT")?;
    if count > 0 { send(rows) } else { Ok(()) }
}
