//! Decodes OSM XML, as the API, editors and Overpass write it.

use std::borrow::Cow;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use memchr::memmem;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::element::{Element, Holds, Member, Type, Vertex, Visit, Wanted, damaged, on_earth};
use super::file::Block;
use crate::error::{Error, Result};
use crate::geometry::Xy;

const BLOCK_BYTES: usize = 1 << 20;

/// The file as UTF-8 without a byte-order mark, if its root is `<osm>`.
pub fn checked_utf8(file: Bytes) -> Result<Bytes> {
    let declared = || match Reader::from_reader(&file[..]).read_event() {
        Ok(Event::Decl(declaration)) => Encoding::for_label(declaration.encoding()?.ok()?.as_bytes()),
        _ => None,
    };
    let (encoding, mark) =
        Encoding::for_bom(&file).unwrap_or_else(|| (declared().unwrap_or(UTF_8).output_encoding(), 0));
    let file = if encoding == UTF_8 { file.slice(mark..) } else { encoding.decode(&file).0.into_owned().into() };
    let mut reader = Reader::from_reader(&file[..]);
    loop {
        match reader.read_event() {
            Ok(Event::Start(root) | Event::Empty(root)) => match root.name().0 {
                "osm" => return Ok(file.clone()),
                "osmChange" => return Err(changes()),
                _ => break,
            },
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
    }
    Err(Error::failed("it is neither OSM XML nor OSM PBF")
        .help("unpack it if it is compressed; ask Overpass for [out:xml], not JSON"))
}

fn changes() -> Error {
    Error::failed("it lists changes to a map, and is not a map").help("apply it to one with `osmium apply-changes`")
}

/// GDAL looks for the root only at the very start.
pub fn gdal_recognises(file: &[u8]) -> bool {
    memmem::find(&file[..file.len().min(512)], b"<osm").is_some()
}

/// Cuts before elements. A `<` always starts markup, except in a comment or CDATA, so no cut comes before the last of those.
pub fn blocks(file: &[u8]) -> Vec<Block> {
    let last = |end: &[u8]| memmem::find_iter(file, end).last().unwrap_or(0);
    let (earliest, mut blocks, mut start) = (last(b"-->").max(last(b"]]>")), Vec::new(), 0);
    let starts_element =
        |at: &usize| ["<node ", "<way ", "<relation "].iter().any(|it| file[*at..].starts_with(it.as_bytes()));
    while start < file.len() {
        let from = (start + BLOCK_BYTES).max(earliest).min(file.len());
        let end = memchr::memchr_iter(b'<', &file[from..]).map(|at| from + at).find(starts_element);
        blocks.push(start..end.unwrap_or(file.len()));
        start = end.unwrap_or(file.len());
    }
    blocks
}

pub fn decode(file: &[u8], block: Block, wanted: Wanted, visit: Visit<'_>) -> Result<Holds> {
    let at_line = |error: Error, at: usize| {
        error.within(format!(
            "line {}",
            1 + memchr::memchr_iter(b'\n', &file[..file.len().min(block.start + at)]).count()
        ))
    };
    let text =
        str::from_utf8(&file[block.clone()]).map_err(|it| at_line(damaged("a text is not UTF-8"), it.valid_up_to()))?;
    let mut reader = Reader::from_str(text);
    // The root starts in another block.
    reader.config_mut().allow_unmatched_ends = true;
    elements(&mut reader, block.end == file.len(), wanted, visit)
        .map_err(|it| at_line(it, reader.buffer_position() as usize))
}

fn elements(reader: &mut Reader<&[u8]>, is_last: bool, wanted: Wanted, visit: Visit<'_>) -> Result<Holds> {
    let (mut holds, mut element, mut has_ended) = (Holds::default(), Element::default(), false);
    loop {
        let (tag, has_children) = match reader.read_event().map_err(damaged)? {
            Event::Start(tag) => (tag, true),
            Event::Empty(tag) => (tag, false),
            Event::End(tag) if tag.name().0 == "osm" => {
                has_ended = true;
                continue;
            }
            Event::End(tag) => return Err(damaged(format!("</{}> has no start", tag.name().0))),
            Event::Eof if is_last && !has_ended => return Err(damaged("</osm> is missing")),
            Event::Eof => return Ok(holds),
            _ => continue,
        };
        has_ended = !has_children && tag.name().0 == "osm";
        let kind = Type::named(tag.name().0);
        kind.inspect(|kind| holds[*kind as usize] = true);
        match (kind, tag.name().0) {
            (Some(_), _) if matches!(wanted, Wanted::Tagged(_)) && !has_children && !may_be_deleted(&tag) => {}
            (Some(kind), _) if wanted.may_be(kind) => {
                start(kind, &tag, &mut element)?;
                if has_children {
                    children(reader, &mut element)?;
                }
                visit(&element)?;
            }
            (_, "osm") => {}
            (_, "action") => return Err(changes()),
            (_, "remark") if has_children => check_remark(&reader.read_text(tag.name()).map_err(damaged)?)?,
            _ if has_children => _ = reader.read_to_end(tag.name()).map_err(damaged)?,
            _ => {}
        }
    }
}

fn may_be_deleted(tag: &BytesStart<'_>) -> bool {
    tag.attributes_raw().contains("false") || tag.attributes_raw().contains("delete")
}

/// Overpass ends a file properly even when it gave up part of the way.
fn check_remark(remark: &str) -> Result<()> {
    if !remark.contains("error") {
        return Ok(());
    }
    Err(Error::failed(format!("it is incomplete, since Overpass reported \"{}\"", remark.trim()))
        .help("run the query again, with a longer [timeout:…] or a smaller area"))
}

/// The values of these attributes.
fn attributes<'t, const N: usize>(tag: &'t BytesStart<'_>, names: [&str; N]) -> Result<[Option<Cow<'t, str>>; N]> {
    let mut values = [const { None }; N];
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute.map_err(damaged)?;
        if let Some(at) = names.iter().position(|name| *name == attribute.key.0) {
            values[at] = Some(attribute.normalized_value(XmlVersion::Explicit1_0).map_err(damaged)?);
        }
    }
    Ok(values)
}

fn number<T: std::str::FromStr>(name: &str, value: Option<Cow<'_, str>>) -> Result<T> {
    let value = value.ok_or_else(|| damaged(format!("{name} is missing")))?;
    value.trim().parse().map_err(|_| damaged(format!("{name}=\"{value}\" is not a number")))
}

fn place(lon: Option<Cow<'_, str>>, lat: Option<Cow<'_, str>>) -> Result<Option<Xy>> {
    (lon.is_some() || lat.is_some()).then(|| on_earth(number("lon", lon)?, number("lat", lat)?)).transpose()
}

fn start(kind: Type, tag: &BytesStart<'_>, element: &mut Element<'_>) -> Result<()> {
    let [id, lon, lat, action, visible] = attributes(tag, ["id", "lon", "lat", "action", "visible"])?;
    element.restart(kind);
    element.is_deleted = action.as_deref() == Some("delete") || visible.as_deref() == Some("false");
    (element.id, element.place) = (number("id", id)?, place(lon, lat)?);
    Ok(())
}

fn children(reader: &mut Reader<&[u8]>, element: &mut Element<'_>) -> Result<()> {
    loop {
        let tag = match reader.read_event().map_err(damaged)? {
            Event::Start(tag) | Event::Empty(tag) if Type::named(tag.name().0).is_none() => tag,
            Event::End(tag) if tag.name().0 == element.kind.name() => return Ok(()),
            Event::Start(_) | Event::Empty(_) | Event::Eof => {
                return Err(damaged(format!("{} {} has no end", element.kind.name(), element.id)));
            }
            _ => continue,
        };
        match tag.name().0 {
            "tag" => {
                let [Some(key), value] = attributes(&tag, ["k", "v"])? else { return Err(damaged("a tag has no key")) };
                element.tags.push((key.into_owned().into(), value.unwrap_or_default().into_owned().into()));
            }
            "nd" => {
                let [id, lon, lat] = attributes(&tag, ["ref", "lon", "lat"])?;
                let vertex = Vertex { id: id.map(|id| number("ref", Some(id))).transpose()?, place: place(lon, lat)? };
                element.members.last_mut().map_or(&mut element.vertices, |member| &mut member.vertices).push(vertex);
            }
            "member" => {
                let [kind, id, role, lon, lat] = attributes(&tag, ["type", "ref", "role", "lon", "lat"])?;
                let kind = kind.and_then(|it| Type::named(&it)).ok_or_else(|| damaged("a member has no type"))?;
                let vertices =
                    place(lon, lat)?.map(|place| Vertex { id: None, place: Some(place) }).into_iter().collect();
                element.members.push(Member {
                    kind,
                    id: number("ref", id)?,
                    role: role.unwrap_or_default().into(),
                    vertices,
                });
            }
            "center" => {
                let [lon, lat] = attributes(&tag, ["lon", "lat"])?;
                element.place = place(lon, lat)?;
            }
            _ => {}
        }
    }
}
