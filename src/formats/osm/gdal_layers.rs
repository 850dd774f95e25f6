//! GDAL's own layers.
//!
//! Without a word, GDAL keeps deleted elements, drops ways that come before their nodes, and skips blocks that it
//! cannot decompress. So it gets the file itself only if that is in perfect order, and otherwise a tidy copy.

use std::collections::HashSet;
use std::io::{BufWriter, Write};

use quick_xml::escape::escape;
use tempfile::NamedTempFile;

use super::element::{Element, Type, Wanted};
use super::file::{Block, OsmFile};
use crate::error::{Error, Result};
use crate::formats::{Input, ReadOptions, Source, ogr};

pub const NAMES: [&str; 5] = ["points", "lines", "multilinestrings", "multipolygons", "other_relations"];

pub fn open(file: &OsmFile, layer: &str, source: &Source<'_>) -> Result<Input> {
    let blocks = file.blocks()?;
    let copy = (!suits_gdal(file, &blocks, layer)?).then(|| tidy_copy(file, &blocks)).transpose()?;
    let path = std::path::absolute(copy.as_ref().map_or(source.dataset.path.as_path(), NamedTempFile::path))?;
    // GDAL's own index of nodes takes only ascending, positive ids.
    let custom_indexing = if copy.is_some() { "NO" } else { "YES" };
    // Only a query tells GDAL that the other layers are not wanted. It would queue their features, and fail at 100,000.
    let mut view = temporary(".vrt")?;
    write!(
        view,
        r#"<OGRVRTDataSource><OGRVRTLayer name="{layer}">
            <SrcDataSource>{}</SrcDataSource>
            <OpenOptions><OOI key="USE_CUSTOM_INDEXING">{custom_indexing}</OOI></OpenOptions>
            <SrcSQL>SELECT * FROM {layer}</SrcSQL>
        </OGRVRTLayer></OGRVRTDataSource>"#,
        escape(path.to_string_lossy())
    )?;
    let mut dataset = source.dataset.clone();
    dataset.path = view.path().into();
    let options = ReadOptions { format: Some("OGR_VRT".into()), ..ReadOptions::default() };
    // The copy then loses its name, and lasts as long as GDAL has it open.
    (ogr::FORMAT.open)(&Source { dataset: &dataset, options: &options, ..*source })
}

fn temporary(extension: &str) -> Result<NamedTempFile> {
    Ok(tempfile::Builder::new().prefix("tilework-").suffix(extension).tempfile()?)
}

fn suits_gdal(file: &OsmFile, blocks: &[Block], layer: &str) -> Result<bool> {
    let (mut is_tidy, mut has_nodes_in_ways, mut last) = (true, false, (Type::Node, 0));
    for block in blocks {
        is_tidy &= file.gdal_can_decode(block.clone());
        file.decode(block.clone(), Wanted::All, &mut |element| {
            is_tidy &= !element.is_deleted && element.id > 0 && (element.kind, element.id) > last;
            is_tidy &= element.kind != Type::Node || element.place.is_some();
            last = (element.kind, element.id);
            has_nodes_in_ways |= element.vertices.iter().any(|vertex| vertex.place.is_some())
                || element.members.iter().any(|member| !member.vertices.is_empty());
            Ok(())
        })?;
    }
    if has_nodes_in_ways && layer != "points" {
        return Err(Error::failed("it has positions inside its ways, where GDAL does not look for them").help(
            "read #buildings or #addresses, or end the Overpass query with `(._;>;); out;` in place of `out geom;`",
        ));
    }
    Ok(is_tidy)
}

/// Nodes, ways, relations: each once, and with its tags where Overpass repeats it without them.
fn tidy_copy(file: &OsmFile, blocks: &[Block]) -> Result<NamedTempFile> {
    let copy = temporary(".osm")?;
    let mut out = BufWriter::new(copy.as_file());
    writeln!(out, "<osm version=\"0.6\">")?;
    for kind in Type::ALL {
        let mut written = HashSet::new();
        for (is_tagged, block) in [true, false].into_iter().flat_map(|it| blocks.iter().map(move |block| (it, block))) {
            file.decode(block.clone(), Wanted::Only(kind), &mut |element| {
                let exists = !element.is_deleted && (kind != Type::Node || element.place.is_some());
                if exists && element.tags.is_empty() != is_tagged && written.insert(element.id) {
                    write_element(element, &mut out)?;
                }
                Ok(())
            })?;
        }
    }
    writeln!(out, "</osm>")?;
    out.flush()?;
    drop(out);
    Ok(copy)
}

fn write_element(element: &Element<'_>, out: &mut impl Write) -> std::io::Result<()> {
    // XML would read these as spaces.
    let quoted = |text: &str| escape(text).replace('\n', "&#10;").replace('\r', "&#13;").replace('\t', "&#9;");
    write!(out, "<{} id=\"{}\"", element.kind.name(), element.id)?;
    element.place.iter().try_for_each(|[x, y]| write!(out, " lon=\"{x}\" lat=\"{y}\""))?;
    write!(out, ">")?;
    element.vertices.iter().filter_map(|it| it.id).try_for_each(|id| write!(out, "<nd ref=\"{id}\"/>"))?;
    for member in &element.members {
        write!(
            out,
            "<member type=\"{}\" ref=\"{}\" role=\"{}\"/>",
            member.kind.name(),
            member.id,
            quoted(&member.role)
        )?;
    }
    for (key, value) in &element.tags {
        write!(out, "<tag k=\"{}\" v=\"{}\"/>", quoted(key), quoted(value))?;
    }
    writeln!(out, "</{}>", element.kind.name())
}
