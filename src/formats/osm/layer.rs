//! Which elements are buildings or addresses, and how their tags become columns.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, Int64Array, StringArray, new_empty_array};
use arrow_schema::DataType;

use super::element::{Element, Type};
use super::extract::{Extract, Kept, Places};
use super::shape::Shaper;
use crate::error::Result;
use crate::feature::{Batch, Crs, Faults, Field, Schema};
use crate::geometry::{Dimensions, Family, Geometries, GeometryBuilder, GeometryType, Kind};
use crate::notes::Notes;

#[derive(Clone, Copy, PartialEq)]
pub enum Layer {
    Buildings,
    Addresses,
}

const BUILDING_TAGS: &[&str] = &[
    "building",
    "name",
    "building:levels",
    "height",
    "amenity",
    "shop",
    "addr:housenumber",
    "addr:street",
    "addr:postcode",
    "addr:city",
];

const ADDRESS_TAGS: &[&str] = &[
    "addr:housenumber",
    "addr:unit",
    "addr:street",
    "addr:place",
    "addr:suburb",
    "addr:postcode",
    "addr:city",
    "addr:state",
    "addr:province",
    "addr:country",
    "name",
    "building",
];

impl Layer {
    pub const ALL: [Self; 2] = [Self::Buildings, Self::Addresses];

    pub fn name(self) -> &'static str {
        ["buildings", "addresses"][self as usize]
    }

    /// Each of its elements has a key that starts with this.
    pub fn key(self) -> &'static str {
        ["building", "addr:"][self as usize]
    }

    fn column_tags(self) -> &'static [&'static str] {
        [BUILDING_TAGS, ADDRESS_TAGS][self as usize]
    }

    /// Counts an element that has the layer's tags but is left out.
    pub fn selects(self, element: &Element<'_>, notes: &Notes) -> bool {
        let is_tagged = match self {
            Self::Buildings => element.tag(self.key()).is_some_and(|value| value != "no"),
            Self::Addresses => element.tags.iter().any(|(key, _)| key.starts_with(self.key())),
        };
        let why_not = match (self, element.kind) {
            _ if !is_tagged => return false,
            _ if element.is_deleted => "marked as deleted in the file, and left out",
            (Self::Buildings, Type::Node) => "building nodes, which have no outline and are left out",
            (Self::Buildings, Type::Relation) if element.tag("type") != Some("multipolygon") => {
                "building relations that are not multipolygons, and are left out"
            }
            _ => return true,
        };
        notes.count(why_not, 1);
        false
    }

    fn fields(self) -> Vec<Field> {
        let text = |name: &str| Field::new(name.replace(':', "_"), DataType::Utf8);
        let tags = self.column_tags().iter().copied().chain(["other_tags"]).map(text);
        [text("osm_type"), Field::new("osm_id", DataType::Int64)].into_iter().chain(tags).collect()
    }

    pub fn schema(self) -> Result<Schema> {
        let geometry = match self {
            Self::Buildings => GeometryType::of_family(Family::Area, Dimensions::XY),
            Self::Addresses => GeometryType::of(&[Kind::Point], Dimensions::XY),
        };
        Ok(Schema { fields: self.fields(), geometry, crs: Some(Crs::parse("EPSG:4326")?), ..Schema::default() })
    }

    pub fn empty_batch(self) -> Batch {
        let columns = self.fields().iter().map(|field| new_empty_array(&field.data_type)).collect();
        Batch { columns, geometry: Geometries::nulls(0) }
    }

    pub fn batch(self, features: &[Kept], extract: &Extract, places: &Places) -> Result<(Batch, Faults)> {
        let (mut geometry, mut faults) = (GeometryBuilder::default(), Faults::default());
        let mut shaper = Shaper::new(extract, places);
        for (row, feature) in features.iter().enumerate() {
            let shaped = match self {
                Self::Buildings => shaper.push_outline(feature, &mut geometry),
                Self::Addresses => shaper.push_point(feature, &mut geometry),
            };
            if let Err(why) = shaped {
                faults.add(row, format!("{} {}: {why}", feature.kind.name(), feature.id));
            }
        }
        Ok((Batch { columns: self.columns(features)?, geometry: geometry.finish() }, faults))
    }

    fn columns(self, features: &[Kept]) -> Result<Vec<ArrayRef>> {
        let keys = self.column_tags();
        let mut texts: Vec<_> = (0..=keys.len()).map(|_| StringBuilder::with_capacity(features.len(), 0)).collect();
        let (mut values, mut others) = (vec![None; keys.len()], Vec::new());
        for feature in features {
            others.clear();
            for (key, value) in feature.tags() {
                if let Some(at) = keys.iter().position(|it| *it == key).filter(|at| values[*at].is_none()) {
                    values[at] = Some(value);
                    continue;
                }
                for (before, text) in [(if others.is_empty() { b'{' } else { b',' }, key), (b':', value)] {
                    others.push(before);
                    serde_json::to_writer(&mut others, text)?;
                }
            }
            others.extend((!others.is_empty()).then_some(b'}'));
            texts.iter_mut().zip(&mut values).for_each(|(column, value)| column.append_option(value.take()));
            texts[keys.len()].append_option(str::from_utf8(&others).ok().filter(|json| !json.is_empty()));
        }
        let identity: [ArrayRef; 2] = [
            Arc::new(StringArray::from_iter_values(features.iter().map(|it| it.kind.name()))),
            Arc::new(Int64Array::from_iter_values(features.iter().map(|it| it.id))),
        ];
        Ok(identity.into_iter().chain(texts.iter_mut().map(|it| Arc::new(it.finish()) as ArrayRef)).collect())
    }
}
