use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, Float64Array, StringArray};
use arrow_schema::DataType;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::join::{Assembled, Assembler, Found, Index, JoinInputs, JoinPort, Matcher};
use super::merge::{Findings, Merge, MergeOptions, Taken};
use super::proximity;
use super::transformer::{Plan, PlanContext, Transformer};
use crate::error::{Error, Result};
use crate::feature::{DatumShift, Field};
use crate::geometry::predicates::{Predicate, Prepared, any_holds, largest_share, relate};
use crate::geometry::{BoxTree, Geometries, Geometry};
use crate::notes::Notes;

/// Finds the suppliers that each requestor intersects, contains, lies within or lies near.
///
/// Every requestor leaves once, in input order, with its number of matches and the attributes of the
/// first. Predicates are OGC's, exact on x and y, with the requestor first: "within" finds the suppliers
/// that it is within. Invalid polygons are tested by the even-odd rule, and a collection as the union of
/// its members. A null or empty geometry matches nothing. A list also has each match's DE-9IM matrix.
///
/// The largest match shares the most area with the requestor, or else the most length, or else the most
/// of its points, as measured in the coordinates; of equals, it is the first.
#[derive(Deserialize, JsonSchema)]
pub struct SpatialRelator {
    /// A supplier matches if any of these holds: intersects (the default), contains, within, covers, covered_by,
    /// touches, crosses, overlaps, equals, or a DE-9IM mask such as "T*F**F***".
    predicates: Option<Vec<String>>,
    /// In place of predicates, match the suppliers that are no farther than this: "25 m", "80 ft", or a bare
    /// number in the requestors' unit, which is metres on longitude and latitude.
    within_distance: Option<String>,
    /// Where both ports have the same input, leave out each feature's match with itself.
    #[serde(default)]
    ignore_self: bool,
    /// The attribute that receives the number of matches.
    #[serde(default = "default_attribute")]
    attribute: String,
    #[serde(flatten)]
    merge: MergeOptions<Choice>,
    /// The attribute that receives the part of the requestor, from 0 to 1, that its largest match covers.
    #[serde(default = "default_fraction_attribute")]
    fraction_attribute: String,
    /// The member of the list that receives the DE-9IM matrix.
    #[serde(default = "default_matrix_attribute")]
    matrix_attribute: String,
    #[serde(flatten)]
    shift: DatumShift,
}

fn default_attribute() -> String {
    "_related_candidates".into()
}

fn default_fraction_attribute() -> String {
    "_overlap_fraction".into()
}

fn default_matrix_attribute() -> String {
    "_de9im".into()
}

/// One feature with its first match, one for each of its matches, or one with its largest. An unmatched feature leaves once.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Choice {
    #[default]
    First,
    All,
    Largest,
}

impl Transformer for SpatialRelator {
    const NAME: &'static str = "SpatialRelator";
    const INPUTS: &'static [&'static str] = &["requestor", "supplier"];
    const OUTPUTS: &'static [&'static str] = &["output"];
    const EXAMPLE: &'static str = "requestor = \"buildings\"\nsupplier = \"zones\"\npredicates = [\"within\"]";

    fn plan(self, context: &PlanContext<'_>) -> Result<Plan> {
        // A bare distance is in the requestors' unit.
        let measures = self.within_distance.is_some();
        let port = |name, input, outputs| JoinPort {
            name,
            input,
            family: None,
            outputs,
            keeps_system: measures && input == 0,
        };
        let mut inputs = JoinInputs::new(context, [port("requestor", 0, &[0]), port("supplier", 1, &[])], &self.shift)?;
        if self.ignore_self && !context.has_one_stream {
            return Err(Error::usage("ignore_self needs the requestors and the suppliers to be the same features")
                .help(
                    "feed both ports from one step; in a command, name the dataset twice, with the same reading flags",
                )
                .at_key("ignore_self"));
        }
        inputs.ignores_self = self.ignore_self;
        let matcher = self.test(&inputs)?;

        let (requestors, suppliers, choice) = (&context.inputs[0], &context.inputs[1], self.merge.matches);
        self.merge.check(&[suppliers])?;
        let options = self.merge.taking(if choice == Choice::All { Taken::All } else { Taken::First });
        let matrix = Field::new(suppliers.free_name(&self.matrix_attribute), DataType::Utf8);
        let merge = Merge::plan_listing(requestors, suppliers, "supplier", &self.attribute, &options, Some(matrix))?;
        let (mut schema, takes_largest) = (merge.schema.clone(), choice == Choice::Largest);
        if takes_largest && measures {
            return Err(Error::usage("suppliers within a distance need not overlap, so none is the largest")
                .help("a NeighborFinder gives the nearest")
                .at_key("matches"));
        }
        if takes_largest {
            schema.add(Field::new(&self.fraction_attribute, DataType::Float64), "fraction_attribute")?;
        }
        let output = Output { merge, takes_largest, has_list: options.has_list(), suppliers: OnceLock::new() };
        inputs.sides[0].assembler = Some(Box::new(output));
        Ok(inputs.plan(matcher, vec![Ok(schema)]))
    }

    fn matcher(spec: &Value) -> Result<Box<dyn Matcher>> {
        if spec.is_array() { Ok(Box::new(AnyOf::deserialize(spec)?)) } else { proximity::from_spec(spec) }
    }
}

impl SpatialRelator {
    fn test(&self, inputs: &JoinInputs) -> Result<Box<dyn Matcher>> {
        match (&self.predicates, &self.within_distance) {
            (None, None) => Ok(Box::new(AnyOf(vec![Predicate::Intersects]))),
            (Some(names), None) => Ok(Box::new(AnyOf::parse(names).map_err(|error| error.at_key("predicates"))?)),
            (None, Some(text)) => text
                .parse()
                .and_then(|length| proximity::within(length, inputs.crs()))
                .map_err(|it| it.at_key("within_distance")),
            (Some(_), Some(_)) => {
                Err(Error::usage("give either predicates or within_distance, not both").at_key("within_distance"))
            }
        }
    }
}

#[derive(Deserialize, Serialize)]
struct AnyOf(Vec<Predicate>);

impl AnyOf {
    fn parse(texts: &[String]) -> Result<Self> {
        let names = Predicate::NAMED.map(|(name, _)| name);
        let choices = format!("give {}, or a mask of nine of T, F, *, 0, 1 and 2", names.join(", "));
        let to_invert = "to find what is apart, use intersects and keep the features with no match";
        let parse = |text: &String| match Predicate::parse(text.trim()) {
            Some(Predicate::Fits(mask)) if !mask.needs_contact() => {
                Err(Error::usage(format!("the mask \"{text}\" does not require the features to meet"))
                    .help(format!("put T, 0, 1 or 2 in its first, second, fourth or fifth place; {to_invert}")))
            }
            Some(predicate) => Ok(predicate),
            None => Err(Error::usage(format!("there is no predicate \"{text}\""))
                .help(if text.eq_ignore_ascii_case("disjoint") { to_invert } else { &choices })),
        };
        if texts.is_empty() {
            return Err(Error::usage("the list of predicates is empty").help(&choices));
        }
        texts.iter().map(parse).collect::<Result<_>>().map(Self)
    }
}

impl Matcher for AnyOf {
    fn spec(&self) -> Result<Value> {
        Ok(serde_json::to_value(self)?)
    }

    fn index(&self, geometries: Geometries) -> Box<dyn Index> {
        let prepared: Vec<Prepared> = geometries.iter().map(Prepared::new).collect();
        let tree = BoxTree::new(&prepared.iter().map(|it| *it.bounds()).collect::<Vec<_>>());
        Box::new(Suppliers { geometries, prepared, tree, predicates: self.0.clone() })
    }
}

struct Suppliers {
    geometries: Geometries,
    prepared: Vec<Prepared>,
    tree: BoxTree,
    predicates: Vec<Predicate>,
}

impl Index for Suppliers {
    fn find(&self, requestor: Geometry<'_>, found: &mut Vec<u32>) {
        let prepared = Prepared::new(requestor);
        self.tree.search(prepared.bounds(), |row| {
            let supplier = self.prepared[row as usize].of(self.geometries.get(row as usize));
            found.extend(any_holds(&self.predicates, prepared.of(requestor), supplier).then_some(row));
        });
    }
}

struct Output {
    merge: Merge,
    takes_largest: bool,
    has_list: bool,
    /// By row id, and kept between batches so that a large supplier is indexed once.
    suppliers: OnceLock<Vec<OnceLock<Box<Prepared>>>>,
}

impl Output {
    /// Also gives each requestor's fraction, if its largest match is taken.
    fn examine(&self, found: &Found<'_>) -> (Findings, Vec<Option<f64>>) {
        let (mut chosen, mut fractions, mut matrices) = (Vec::new(), Vec::new(), Vec::new());
        let cells = self.suppliers.get_or_init(|| (0..found.other_shapes.len()).map(|_| OnceLock::new()).collect());
        let supplier = |id: &u32| {
            let geometry = found.other_shapes.geometry(*id);
            cells[*id as usize].get_or_init(|| Box::new(Prepared::new(geometry))).of(geometry)
        };
        for (geometry, ids) in found.shapes.iter().zip(found.matches.iter()) {
            let prepared = Prepared::new(geometry);
            let requestor = prepared.of(geometry);
            if self.has_list {
                matrices.extend(ids.iter().map(|id| relate(requestor, supplier(id)).to_string()));
            }
            if self.takes_largest {
                let (nth, fraction) = largest_share(requestor, ids.iter().map(supplier)).unzip();
                chosen.push(nth.unwrap_or(0));
                fractions.push(fraction);
            }
        }
        let listed = self.has_list.then(|| Arc::new(StringArray::from(matrices)) as ArrayRef);
        (Findings { chosen, listed }, fractions)
    }
}

impl Assembler for Output {
    fn assemble<'a>(&'a self, found: Found<'a>, notes: &'a Notes) -> Assembled<'a> {
        self.merge.renames.iter().for_each(|rename| notes.say(rename));
        let (findings, fractions) =
            if self.takes_largest || self.has_list { self.examine(&found) } else { Default::default() };
        Box::new(self.merge.apply_with(&found.features, found.matches, found.others, findings).map(move |merged| {
            let (pairs, mut batch) = merged?;
            if self.takes_largest {
                let column: Float64Array = pairs.iter().map(|(row, _)| fractions[*row as usize]).collect();
                batch.columns.push(Arc::new(column));
            }
            Ok((0, batch))
        }))
    }
}
