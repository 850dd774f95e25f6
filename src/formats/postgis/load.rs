//! Sends the rows. Where a column's type is not the data's, they pass through a temporary table, so that the
//! server converts them, and proves that nothing is lost.

use std::io::Write;

use postgres::Client;

use super::connection::stream_error;
use super::encode::{Encoder, lose, sql_type};
use super::layout::Layout;
use super::names::quoted;
use super::{COPY_HEADER, COPY_TRAILER};
use crate::error::{Error, Result};
use crate::feature::positioned;
use crate::formats::{Features, Target};
use crate::threads::Threads;

const STAGE: &str = "pg_temp.tilework_stage";

pub fn load(
    client: &mut Client,
    layout: &Layout,
    target: &Target,
    features: Features<'_>,
    threads: &Threads,
) -> Result<()> {
    let sent_type = |at: usize| sql_type(&target.schema.fields[at].data_type);
    let is_sent_as = |at: usize, wanted: &str| {
        sent_type(at) == wanted
            || (wanted == "numeric" && sent_type(at).starts_with("numeric(") && !sent_type(at).ends_with(']'))
    };
    let attributes = layout.attributes.iter().map(|(_, column)| &column.name);
    let names = layout.numbered.iter().chain(attributes).chain(layout.geometry.iter().map(|(name, _)| name));
    let names = names.map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    let is_direct = layout.takes_copy && layout.attributes.iter().all(|(at, it)| is_sent_as(*at, &it.sql_type));
    let encoder = Encoder {
        is_numbered: layout.numbered.is_some() || !is_direct,
        fields: layout.attributes.iter().map(|(at, _)| *at).collect(),
        geometry: layout.geometry.as_ref().map(|(_, column)| *column),
        target,
    };
    let copy = |client: &mut Client, statement: String| -> Result<()> {
        let mut stream = client.copy_in(&statement)?;
        let mut send = |bytes: &[u8]| stream.write_all(bytes).and_then(|()| stream.flush()).map_err(stream_error);
        send(COPY_HEADER)?;
        threads.map_in_order(
            positioned(features),
            |(earlier, batch)| encoder.encode(&batch, earlier),
            |rows| send(&rows),
        )?;
        send(COPY_TRAILER)?;
        Ok(stream.finish().map(drop)?)
    };
    if is_direct {
        // Frozen rows spare the index builds and the first reader a pass that rewrites every page.
        return copy(
            client,
            format!("COPY {} ({names}) FROM STDIN (FORMAT binary, FREEZE {})", layout.table, layout.is_new),
        );
    }

    let columns: String = encoder.fields.iter().map(|at| format!(", c{at} {}", sent_type(*at))).collect();
    let geometry = encoder.geometry.map(|it| if it.is_geography { ", shape geography" } else { ", shape geometry" });
    client.batch_execute(&format!("CREATE TABLE {STAGE} (feature bigint{columns}{})", geometry.unwrap_or_default()))?;
    copy(client, format!("COPY {STAGE} FROM STDIN (FORMAT binary)"))?;
    let mut values: Vec<String> = layout.numbered.iter().map(|_| "feature".into()).collect();
    for (at, column) in &layout.attributes {
        values.push(match is_sent_as(*at, &column.sql_type) {
            true => format!("c{at}"),
            false => converted(client, target, *at, &column.sql_type)?,
        });
    }
    values.extend(geometry.map(|_| "shape".into()));
    Ok(client.batch_execute(&format!(
        "INSERT INTO {} ({names}) OVERRIDING SYSTEM VALUE SELECT {} FROM {STAGE} ORDER BY feature; DROP TABLE {STAGE}",
        layout.table,
        values.join(", ")
    ))?)
}

/// The SQL for a staged field as the type `to`, once its values are known to survive that.
fn converted(client: &mut Client, target: &Target, at: usize, to: &str) -> Result<String> {
    let field = &target.schema.fields[at];
    let (own, from) = (format!("c{at}"), sql_type(&field.data_type));
    if field.native_type.as_deref() == Some(to) {
        return Ok(format!("{own}::{to}"));
    }
    target.notes.say(format!("\"{}\" is stored as {to}, like its column", field.name));
    // The class of the type, or of its items: Numeric, String, Date and time, bit Vector…
    let class = "SELECT coalesce(item.typcategory, t.typcategory)::text FROM pg_type t
        LEFT JOIN pg_type item ON item.oid = t.typelem AND t.typcategory = 'A' WHERE t.oid = to_regtype($1)";
    let class: String = client.query_one(class, &[&to])?.get(0);
    let list = if from.ends_with("[]") && to.ends_with("[]") { "[]" } else { "" };
    let is_text = from.trim_end_matches(list) == "text";
    let is_whole = matches!(to.trim_end_matches(list), "smallint" | "integer" | "bigint");
    let is_zoned = |name: &str| name.starts_with("timestamp").then(|| name.ends_with("with time zone"));
    let cast = format!("{own}::{to}");
    let (value, is_changed) = match class.as_str() {
        _ if matches!(to, "json" | "jsonb") && from != "text" => (format!("to_jsonb({own})::{to}"), None),
        "S" | "V" => (cast.clone(), Some(format!("{cast}::text{list} <> {own}::text{list}"))),
        // By way of their digits, since a cast keeps only 15 of a real's. Leading zeros count too.
        "N" if !is_whole && to != "money" => {
            let zeros = if from == "text" { format!(" OR {own} ~ '^0[0-9]'") } else { String::new() };
            let value = format!("{own}::text{list}::{to}");
            (
                value.clone(),
                Some(format!("{value}::text{list}::numeric{list} <> {own}::text{list}::numeric{list}{zeros}")),
            )
        }
        "D" if list.is_empty() && is_zoned(&from).zip(is_zoned(to)).is_some_and(|(ours, theirs)| ours != theirs) => {
            target.notes.say(format!("\"{}\" is taken to be in UTC where it has no zone", field.name));
            let value = format!("({own} AT TIME ZONE 'UTC')::{to}");
            (value.clone(), Some(format!("({value} AT TIME ZONE 'UTC') <> {own}")))
        }
        "D" if is_text && (to.starts_with("date") || is_zoned(to).is_some()) => {
            // The server would settle 01/02/2024 by its own DateStyle.
            let is_changed = format!("{cast}::timestamptz{list} <> {own}::timestamptz{list}");
            (
                cast.clone(),
                Some(format!(
                    "CASE WHEN {own}::text ~ '^[{{\" ]*([0-9]{{4}}|}})' THEN {is_changed} ELSE {own} IS NOT NULL END"
                )),
            )
        }
        _ if is_text && !is_whole => (cast, None),
        _ => (cast.clone(), Some(format!("{cast}::{from} <> {own}"))),
    };
    // Even without a test each value is converted here, where an error can name its field.
    let is_changed = is_changed.unwrap_or_else(|| format!("{value} IS NULL AND {own} IS NOT NULL"));
    let changed = client.query_one(&format!("SELECT min(feature), count(*) FROM {STAGE} WHERE {is_changed}"), &[]);
    let changed = changed.map_err(|it| Error::from(it).within(format!("\"{}\" does not fit {to}", field.name)))?;
    let Some(first) = changed.get::<_, Option<i64>>(0) else { return Ok(value) };
    let what = if is_text && class == "D" {
        format!("text that is not a {to} with its year first")
    } else {
        format!("a value that {to} cannot hold")
    };
    let (why, is_cut) = (format!("\"{}\" has {what}", field.name), is_text && class == "S");
    lose(
        target,
        first as usize,
        changed.get::<_, i64>(1) as usize,
        &why,
        if is_cut { "it is cut" } else { "it is null" },
    )?;
    Ok(if is_cut { value } else { format!("CASE WHEN {is_changed} THEN NULL ELSE {value} END") })
}
