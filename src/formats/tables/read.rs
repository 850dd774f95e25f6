//! Rows of text as features. The whole table is surveyed for its schema; then each block is decoded on its own.

use std::sync::Arc;

use arrow_schema::DataType;

use super::header::{self, Header};
use super::places::{self, Findings, Place, Places};
use super::rows::{Row, Rows};
use super::sidecars::{Declared, Sidecars};
use super::values::{self, Evidence, Marks, SAFE_DIGITS};
use crate::error::{Error, Result};
use crate::feature::{Batch, Crs, Faults, Field, Schema, type_name};
use crate::formats::input::{Chunk, Input, Source};
use crate::geometry::{Dimensions, GeometryType, Kind};
use crate::notes::{Notes, counted};

/// Gives a block's rows again, on any thread.
pub type Reread = Box<dyn FnOnce() -> Result<Arc<Rows>> + Send>;

/// An open table, with what appending must know of it.
pub struct Table {
    pub input: Input,
    pub header: Header,
    pub place: Place,
    /// The decimal mark of its numbers.
    pub mark: u8,
}

/// Which rows are features.
#[derive(Clone, Copy)]
struct Body {
    header_line: usize,
    /// In a CSV file, a row with more values than this has slipped.
    most_values: usize,
    /// A file with a `.csvt` is a program's, and there `,,` is a feature of nulls.
    keeps_blank_rows: bool,
}

impl Body {
    fn of(self, rows: &Rows) -> Vec<Row<'_>> {
        rows.iter().filter(|row| row.line > self.header_line && (self.keeps_blank_rows || row.extent() > 0)).collect()
    }

    fn overflows(self, row: Row<'_>) -> bool {
        row.len() > self.most_values && row.extent() > self.most_values
    }
}

/// `blocks` has at least one item. Spreadsheets have no `delimiter`.
pub fn open(
    source: &Source<'_>,
    delimiter: Option<u8>,
    mut blocks: impl Iterator<Item = Result<(Arc<Rows>, Reread)>>,
) -> Result<Table> {
    let (options, notes) = (&source.options.table, source.notes);
    let first = blocks.next().expect("even an empty file has a block")?;
    let header = header::find(&first.0, options.header_row, notes)?;
    let sidecars = Sidecars::read(source, &header)?;
    let body = Body {
        header_line: header.line,
        most_values: delimiter.map_or(usize::MAX, |_| header.names.len()),
        keeps_blank_rows: !sidecars.columns.is_empty(),
    };
    let marks = Marks { given: super::decimal(&options.decimal)?, delimiter };
    let (places, crs) = locate(source, &header.names, &body.of(&first.0), &sidecars, marks)?;

    let mut survey = Survey { columns: vec![Evidence::default(); header.names.len()], ..Survey::default() };
    survey.declared = sidecars.columns.iter().map(Declared::choices).collect();
    let mut rereads = Vec::new();
    for block in std::iter::once(Ok(first)).chain(blocks) {
        let (rows, reread) = block?;
        survey.add(&rows, body, &places)?;
        rereads.push(reread);
    }
    places.check(&survey.found)?;
    if survey.blank_rows > 0 {
        notes.say(format!("{} left out", counted(survey.blank_rows as u64, "empty row")));
    }

    let name = |at: usize| header.names.get(at).map_or("", String::as_str);
    let is_attribute =
        |at: &usize| places.place != Place::Wkt(*at) && (survey.columns[*at].is_used || !name(*at).is_empty());
    let attributes: Vec<usize> = (0..survey.columns.len()).filter(is_attribute).collect();
    let field = |at: &usize| survey.field(*at, name(*at), sidecars.columns.get(*at), marks, notes);
    let fields: Vec<Field> = attributes.iter().map(field).collect();
    let numbers = attributes.iter().zip(&fields).filter(|(_, field)| field.data_type.is_numeric());
    let mark = numbers.filter_map(|(at, _)| survey.columns[*at].mark).next().unwrap_or(marks.usual());
    let geometry = match places.place {
        Place::Nowhere => GeometryType::NONE,
        Place::Pair(_) => GeometryType::of(&[Kind::Point], Dimensions::XY),
        Place::Wkt(_) if survey.found.geometry.is_none() => GeometryType::any(Dimensions::XY),
        Place::Wkt(_) => survey.found.geometry,
    };
    let crs = survey.found.crs().or(crs).filter(|_| !geometry.is_none());
    if crs.is_none() && !geometry.is_none() {
        notes.say("the coordinate system is unknown: give it with crs (flag: --crs)");
    }
    let attributes = attributes.into_iter().zip(fields.iter().map(|field| field.data_type.clone())).collect();
    let schema = Schema { fields, geometry, crs, extent: survey.found.extent, rows: Some(survey.rows) };
    let place = places.place;
    let decoder = Arc::new(Decoder { body, is_spaced: header.is_spaced, attributes, places, notes: notes.clone() });
    let chunks = rereads.into_iter().map(move |reread| {
        let decoder = decoder.clone();
        Ok(Box::new(move || decoder.decode(&*reread()?)) as Chunk)
    });
    Ok(Table { input: Input { schema, chunks: Box::new(chunks) }, header, place, mark })
}

/// The options decide, else the `.csvt` file, else the names.
fn locate(
    source: &Source<'_>,
    names: &[String],
    rows: &[Row<'_>],
    sidecars: &Sidecars,
    marks: Marks,
) -> Result<(Places, Option<Crs>)> {
    let (options, given_crs) = (&source.options.table, source.options.crs()?);
    let crs = given_crs.clone().or(sidecars.crs.clone());
    let is_projected = crs.as_ref().is_some_and(|crs| crs.is_geographic().is_ok_and(|it| !it));
    let columns =
        Schema { fields: names.iter().map(|it| Field::new(it, DataType::Utf8)).collect(), ..Schema::default() };
    let numbered = |name: &str| name.strip_prefix("field_")?.parse::<usize>().ok()?.checked_sub(1);
    let find = |name: &str, key: &str| {
        let unnamed = numbered(name).filter(|at| names.get(*at).is_some_and(String::is_empty));
        unnamed.map_or_else(|| columns.find(name.trim()).map_err(|error| error.at_key(key)), Ok)
    };
    let place = match (super::pair(&options.x, &options.y)?, options.wkt.as_deref()) {
        (Some(_), Some(_)) => return Err(Error::usage("give x and y, or wkt, but not both").at_key("wkt")),
        (Some([x, y]), None) => Place::Pair([find(x, "x")?, find(y, "y")?]),
        (None, Some("")) => Place::Nowhere,
        (None, Some(name)) => Place::Wkt(find(name, "wkt")?),
        (None, None) => (sidecars.place(rows))
            .or_else(|| places::usual_wkt(names, rows).map(Place::Wkt))
            .or_else(|| places::usual_pair(names, !is_projected).map(Place::Pair))
            .unwrap_or(Place::Nowhere),
    };
    let mut places = Places { place, marks, in_degrees: false };
    match place {
        Place::Pair([x, y]) => {
            source.notes.say(format!("points are from \"{}\" and \"{}\"", names[x], names[y]));
            places.in_degrees = places::means_degrees([&names[x], &names[y]]) && !(is_projected && given_crs.is_some());
        }
        Place::Nowhere if options.wkt.is_none() => {
            source
                .notes
                .say("no column has a usual name for coordinates, so there is no geometry: x and y, or wkt, name them");
        }
        _ => {}
    }
    let is_wgs84 = places.in_degrees && (crs.is_none() || is_projected);
    Ok((places, if is_wgs84 { Some(Crs::declared("EPSG:4326")) } else { crs }))
}

#[derive(Default)]
struct Survey {
    columns: Vec<Evidence>,
    /// For each column of the `.csvt` file, its readings that all values so far fit.
    declared: Vec<Vec<Field>>,
    found: Findings,
    rows: usize,
    blank_rows: usize,
}

impl Survey {
    fn add(&mut self, block: &Rows, body: Body, places: &Places) -> Result<()> {
        let mut rows = body.of(block);
        self.rows += rows.len();
        self.blank_rows += block.iter().filter(|row| row.line > body.header_line).count() - rows.len();
        rows.retain(|row| !body.overflows(*row));
        for row in &rows {
            self.columns.resize(self.columns.len().max(row.len().min(body.most_values)), Evidence::default());
            let cells = self.columns.iter_mut().enumerate().take(row.len());
            cells.for_each(|(at, evidence)| evidence.add(row.get(at), row.origin(at)));
            places.survey(*row, &mut self.found)?;
        }
        for (at, choices) in self.declared.iter_mut().enumerate() {
            choices.retain(|field| values::fits(&rows, at, &field.data_type, places.marks).unwrap_or(false));
        }
        Ok(())
    }

    fn field(&self, at: usize, name: &str, declared: Option<&Declared>, marks: Marks, notes: &Notes) -> Field {
        let found = Field::new(name, self.columns[at].data_type(marks));
        let Some(Declared::Attribute(declared)) = declared else { return found };
        // A `.csvt` file calls a decimal a real, which would drop its zeros or its last digits.
        let is_decimal = matches!(found.data_type, DataType::Decimal128(digits, scale)
            if usize::from(digits) > SAFE_DIGITS || declared.decimals == Some(scale as usize));
        match self.declared[at].first() {
            Some(field) if field.data_type.is_floating() && is_decimal => found,
            Some(field) => field.renamed(name),
            None => {
                let (theirs, ours) = (type_name(&declared.data_type), type_name(&found.data_type));
                notes.say(format!("\"{name}\" is {theirs} in the .csvt file, but its values are {ours}"));
                found
            }
        }
    }
}

struct Decoder {
    body: Body,
    is_spaced: bool,
    attributes: Vec<(usize, DataType)>,
    places: Places,
    notes: Notes,
}

impl Decoder {
    fn decode(&self, block: &Rows) -> Result<(Batch, Faults)> {
        let (rows, mut faults, width) = (self.body.of(block), Faults::default(), self.body.most_values);
        for (number, row) in rows.iter().enumerate().filter(|(_, row)| self.body.overflows(**row)) {
            let (line, values) = (row.line, row.values().collect::<Vec<_>>());
            let cause = "a value with the delimiter in it needs quotes";
            faults.add(
                number,
                format!("line {line} has {} values for {width} columns ({cause}): {values:?}", row.extent()),
            );
        }
        if width < usize::MAX {
            let short = rows.iter().filter(|row| row.len() < width).count();
            self.notes.count("fewer values than columns, so the last are null", short);
        }
        let columns =
            self.attributes.iter().map(|(at, data_type)| values::column(&rows, *at, data_type, self.is_spaced));
        let geometry = self.places.decode(&rows, &mut faults, &self.notes);
        Ok((Batch { columns: columns.collect::<Result<_>>()?, geometry }, faults))
    }
}
