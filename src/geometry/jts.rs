//! The conformance cases of the JTS Topology Suite, for tests marked `#[ignore = "needs ../shared/data"]`.

use quick_xml::events::Event;

use super::{Geometries, GeometryBuilder, wkb, wkt};

/// One operation of one case.
pub struct Case {
    /// `folder/File.xml#case`, counted from 1 in the file.
    pub id: String,
    pub operation: String,
    /// `arg1`, `arg2`, …, where the names A and B have been replaced by their geometry's text.
    pub arguments: Vec<String>,
    pub expected: String,
}

impl Case {
    pub fn geometry(&self, argument: usize) -> Geometries {
        parse(&self.arguments[argument])
    }
}

/// A column of one geometry, from WKT or hexadecimal WKB. A LINEARRING becomes a line.
pub fn parse(text: &str) -> Geometries {
    let (text, mut builder) =
        (text.trim().to_uppercase().replace("LINEARRING", "LINESTRING"), GeometryBuilder::default());
    let digits: Vec<u8> = text.chars().filter_map(|digit| digit.to_digit(16)).map(|digit| digit as u8).collect();
    match text.starts_with('0') {
        true => wkb::read(&digits.chunks(2).map(|pair| pair[0] << 4 | pair[1]).collect::<Vec<_>>(), &mut builder),
        false => wkt::read(&text, &mut builder),
    }
    .unwrap_or_else(|error| panic!("{text:.200}: {error:?}"));
    builder.finish()
}

/// Every case of these operations, named in any letter case, in all files.
pub fn cases(operations: &[&str]) -> Vec<Case> {
    let (folder, mut cases) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data/jts/"), Vec::new());
    for path in glob::glob(&format!("{}*/*.xml", glob::Pattern::escape(folder))).unwrap().map(Result::unwrap) {
        let name = path.iter().skip(path.iter().count() - 2).collect::<std::path::PathBuf>();
        let xml = String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned();
        let (mut reader, mut number, mut inputs) =
            (quick_xml::Reader::from_str(&xml), 0, [String::new(), String::new()]);
        loop {
            let tag = match reader.read_event().unwrap() {
                Event::Start(tag) => tag,
                Event::Eof => break,
                _ => continue,
            };
            let mut text = || {
                let span = reader.read_to_end(tag.name()).unwrap();
                xml[span.start as usize..span.end as usize].trim().to_owned()
            };
            let attribute = |key: &str| Some(tag.try_get_attribute(key).unwrap()?.value.trim().to_owned());
            match tag.name().as_ref() {
                "case" => number += 1,
                "a" => inputs[0] = text(),
                "b" => inputs[1] = text(),
                "op" => {
                    let input = |word: String| {
                        ["A", "B"]
                            .iter()
                            .position(|it| it.eq_ignore_ascii_case(&word))
                            .map_or(word, |at| inputs[at].clone())
                    };
                    let arguments = (1..4).filter_map(|at| attribute(&format!("arg{at}"))).map(input).collect();
                    let (id, operation) = (format!("{}#{number}", name.display()), attribute("name").unwrap());
                    cases.push(Case { id, operation, arguments, expected: text() });
                }
                _ => {}
            }
        }
    }
    cases.retain(|case| operations.iter().any(|name| name.eq_ignore_ascii_case(&case.operation)));
    cases
}
