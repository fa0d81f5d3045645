//! Checking a tag's keys against each other, and finding where its value lies.

use millrace_model::settings::{Located, Node, Problem};
use millrace_model::{Field, FieldType};

use super::extend::Item;
use super::file::{Byte, TagKeys};
use super::meaning::Params;
use crate::wire::Coding;
use crate::{Addressing, Order, RawType, ReadLimits, Source, Table, Tag, Wire};

const COMMON_KEYS: [&str; 5] = ["name", "description", "unit", "deadband", "remove"];
const WIRE_KEYS: [&str; 4] = ["address", "table", "type", "poll"];
const SCALING_KEYS: [&str; 6] =
    ["scale", "divisor", "offset", "raw_range", "scaled_range", "clamp"];

impl TagKeys {
    /// Says which tag a problem is about.
    pub(super) fn blame(&self, problem: Problem) -> Problem {
        let cause = format!("tag `{}`: {}", *self.name, problem.cause);
        problem.with(|it| it.cause = cause).at(&self.name.origin)
    }

    pub(super) fn tag(&self, item: &Item, order: Order, params: &Params) -> Result<Tag, Problem> {
        let (source, ty) = match (&self.formula, &self.address, item.addressing) {
            (Some(formula), ..) => {
                allow_only(&item.node, "a computed tag", |key| key == "formula")?;
                (Source::Formula(formula.clone()), FieldType::Any)
            }
            (None, Some(address), Some(addressing)) => {
                let mut wire = self.locate(address, addressing, order)?;
                let what = match wire.table.holds_bits() {
                    true => format!("the {} table", wire.table),
                    false => format!("type {}", wire.raw_type),
                };
                allow_only(&item.node, &what, |key| applies(key, &wire))?;
                self.select_bits(&mut wire)?;
                wire.invalid = self.sentinels(&wire)?;
                wire.meaning = self.meaning(&wire, params)?;
                let ty = wire.field_type();
                (Source::Wire(wire), ty)
            }
            _ => return Err(Problem::new("`address` is missing", "add it, or a `formula`")),
        };
        if self.deadband.is_some_and(|it| it < 0.0 || !(ty.is_numeric() || ty == FieldType::Any)) {
            return Err(Problem::new("`deadband` does not fit", "give 0 or more, on a number"));
        } else if self.poll.is_some_and(|poll| poll.0.is_zero()) {
            return Err(Problem::new("`poll` is zero", "give a period, such as 10s"));
        }
        let unit = self.unit.as_deref().map(Into::into);
        let field = Field { unit, ..Field::new(&self.name, ty) };
        Ok(Tag { field, deadband: self.deadband, poll: self.poll, source })
    }

    fn locate(
        &self,
        address: &Located<String>,
        addressing: Addressing,
        order: Order,
    ) -> Result<Wire, Problem> {
        let is_short_coil = addressing == Addressing::Modicon
            && address.len() < 5
            && (self.raw_type, self.bit) == (Some(RawType::Bool), None);
        let stated = self.table.or(is_short_coil.then_some(Table::Coil));
        let (table, first) =
            addressing.resolve(address, stated).map_err(|it| it.at(&address.origin))?;
        let raw_type = match (self.raw_type, table.holds_bits()) {
            (None | Some(RawType::Bool), true) => RawType::Bool,
            (Some(raw_type), false) => raw_type,
            (Some(raw_type), true) => {
                let cause = format!("the {table} table holds single bits, not {raw_type}");
                return Err(Problem::new(cause, "use `type: bool`, or correct the address"));
            }
            (None, false) => {
                return Err(Problem::new("`type` is missing", "add it, such as `type: i16`"));
            }
        };
        let order = if table.holds_bits() { Order::Abcd } else { self.order.unwrap_or(order) };
        let mut wire = Wire { table, address: first, ..Wire::plain(raw_type, order) };
        self.apply_length(&mut wire)?;
        if first.checked_add(wire.count - 1).is_none() {
            let cause = format!("its {} registers run past the last address", wire.count);
            return Err(Problem::new(cause, "check the address and the type"));
        }
        Ok(wire)
    }

    fn apply_length(&self, wire: &mut Wire) -> Result<(), Problem> {
        let (coding, usual) = (wire.raw_type.coding(), wire.count);
        let allowed = match coding {
            Coding::Text => 1..=ReadLimits::MOST_REGISTERS,
            Coding::Bool | Coding::Mod10k => usual..=4,
            _ => usual..=usual,
        };
        match self.length {
            None if coding == Coding::Text => Err(Problem::new(
                "`length` is missing",
                "give the number of registers, each of which holds two characters",
            )),
            Some(length) if !allowed.contains(&length) => Err(Problem::new(
                format!("type {} cannot take {length} registers", wire.raw_type),
                match allowed.into_inner() {
                    (least, most) if least < most => {
                        format!("give a `length` of {least} to {most}")
                    }
                    _ => "remove `length`, or correct the type".to_owned(),
                },
            )),
            Some(length) if length != usual => {
                wire.count = length;
                wire.width = 16 * length.min(4) as u8;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn select_bits(&self, wire: &mut Wire) -> Result<(), Problem> {
        let highest = wire.width - 1;
        wire.bit = self.bit;
        if self.bit.is_some_and(|bit| bit > highest) {
            return Err(Problem::new(
                format!("`bit` is above {highest}"),
                "count from 0, the lowest; for a bit of a 32-bit word add `length: 2`",
            ));
        }
        if self.byte == Some(Byte::High) {
            wire.shift = 8;
        }
        if let Some(text) = &self.bits {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let end = |text: &str| text.trim().parse::<u8>().ok().filter(|bit| *bit <= highest);
            let (first, last) = end(first).zip(end(last)).ok_or_else(|| {
                Problem::new(
                    format!("`{text}` is not a range of bits within 0-{highest}"),
                    "give the lowest and the highest bit, as in `bits: 4-7`",
                )
            })?;
            wire.shift += first.min(last);
            wire.width = first.abs_diff(last) + 1;
        }
        Ok(())
    }
}

fn applies(key: &str, wire: &Wire) -> bool {
    let coding = wire.raw_type.coding();
    match key {
        _ if WIRE_KEYS.contains(&key) => true,
        "states" => !matches!(coding, Coding::Float | Coding::Text),
        _ if wire.table.holds_bits() => false,
        _ if SCALING_KEYS.contains(&key) => !matches!(coding, Coding::Bool | Coding::Text),
        "bit" => coding == Coding::Bool,
        "bits" => matches!(coding, Coding::Signed | Coding::Unsigned),
        "byte" => wire.raw_type.bits() == 8,
        "invalid" => coding != Coding::Text,
        _ => true,
    }
}

/// A key that would have no effect is a mistake, so it is refused.
fn allow_only(tag: &Node, what: &str, allowed: impl Fn(&str) -> bool) -> Result<(), Problem> {
    for (key, _) in tag.entries() {
        let name = key.text().unwrap_or_default();
        if !COMMON_KEYS.contains(&name) && !allowed(name) {
            let remedy = match name {
                "bit" => "use `type: bool` for one bit, or `bits: 4-7` for several",
                _ => "remove it, or correct the tag's other keys",
            };
            return Err(key.origin.problem(format!("`{name}` does not apply to {what}"), remedy));
        }
    }
    Ok(())
}
