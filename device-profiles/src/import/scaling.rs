//! How a row's raw number becomes its value: factors, divisors, two points, and units like `0.1V`.

use millrace_model::Decimal;
use millrace_model::settings::Problem;

use super::cell::{Cell, Entry};
use super::headers::Role;
use super::number::power_of_ten;
use super::types;
use super::words::{fold, is_among, key};

const ENDS: [Role; 4] = [Role::RawLow, Role::RawHigh, Role::ScaledLow, Role::ScaledHigh];
const LINEAR: &str = "linear 线性";

/// `raw × scale ÷ divisor + offset`
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Linear {
    pub(super) scale: Decimal,
    pub(super) divisor: Decimal,
    pub(super) offset: Decimal,
}

impl Linear {
    const IDENTITY: Self =
        Self { scale: Decimal::ONE, divisor: Decimal::ONE, offset: Decimal::ZERO };

    pub(super) fn step(&self) -> Option<Decimal> {
        self.scale.checked_div(self.divisor)
    }
}

pub(super) struct TwoPoints {
    /// Raw low, raw high, scaled low and scaled high.
    pub(super) ends: [Decimal; 4],
    pub(super) clamp: Option<&'static str>,
}

pub(super) struct Conversion {
    pub(super) linear: Linear,
    pub(super) two_points: Option<TwoPoints>,
    /// For a value with four decimal digits in each register: whether the low one is first.
    pub(super) mod10k: Option<bool>,
    pub(super) unit: Option<String>,
}

pub(super) fn read(entry: &Entry, is_float: bool) -> Result<Conversion, Problem> {
    let (mut linear, mut mod10k) = (Linear::IDENTITY, None);
    for cell in entry.all(Role::Scale).chain(entry.all(Role::Factor)) {
        match cell.text.as_str() {
            "mod10k(true)" => mod10k = Some(true),
            "mod10k(false)" | "mod10k()" | "mod10k" => mod10k = Some(false),
            text if is_among(text, LINEAR) => {}
            _ => match expression(&cell, entry)? {
                stated if stated == Linear::IDENTITY => {}
                stated if linear == Linear::IDENTITY => linear = stated,
                _ => return Err(second_scaling(&cell)),
            },
        }
    }
    if let Some(cell) = entry.get(Role::Divisor) {
        let divisor = cell.number_in(cell.text.trim_start_matches('/'))?;
        linear.divisor =
            linear.divisor.checked_mul(divisor).ok_or_else(|| second_scaling(&cell))?;
    }
    if let Some(cell) = entry.get(Role::Offset) {
        if !linear.offset.is_zero() {
            return Err(second_scaling(&cell));
        }
        linear.offset = cell.number()?;
    }
    let unit = apply_steps(entry, is_float, &mut linear)?;
    let two_points = two_points(entry)?;
    if two_points.is_some() && linear != Linear::IDENTITY {
        return Err(Problem::new("the row has both a range and a factor", "clear one of the two"));
    }
    if let Some(cell) = entry.get(Role::Negate).filter(|_| two_points.is_none())
        && cell.flag()?
    {
        return Err(
            cell.problem("has no scaled range to negate", "clear it, or give a scale of -1")
        );
    }
    Ok(Conversion { linear, two_points, mod10k, unit })
}

fn second_scaling(cell: &Cell) -> Problem {
    let remedy = format!("clear one of the two, or add {}", cell.column.flags(&["ignore"]));
    cell.problem("disagrees with the row's other scaling", remedy)
}

/// The number in `10` or `x10`, which does not say whether it makes the value or the register.
pub(super) fn bare_factor(cell: &Cell) -> Option<Decimal> {
    cell.number_in(cell.text.trim_start_matches(['x', '*'])).ok()
}

/// `0.1`, `x0.1`, `/10`, `1/10`, `scale(0.1)`, `raw*0.1-40`
fn expression(cell: &Cell, entry: &Entry) -> Result<Linear, Problem> {
    let mut text = cell.text.as_str();
    if let Some(unit) = entry.get(Role::Unit) {
        text = text.strip_suffix(&unit.text).filter(|rest| !rest.is_empty()).unwrap_or(text);
    }
    text = text.strip_circumfix("scale(", ')').unwrap_or(text);
    let formula = ["value", "raw", "x"].iter().find_map(|name| text.strip_prefix(name));
    let mut linear = Linear::IDENTITY;
    if let Some(formula) = formula {
        let starts_term = |(at, _): &(usize, &str)| !formula[..*at].ends_with(['e', '^', '*', '/']);
        let sign = formula.rmatch_indices(['+', '-']).find(starts_term);
        let (factor, offset) = formula.split_at(sign.map_or(formula.len(), |(at, _)| at));
        if !offset.is_empty() {
            linear.offset = cell.number_in(offset)?;
        }
        text = factor;
    }
    let text = text.trim_prefix('*');
    let (scale, divisor) = text.split_once('/').unwrap_or((text, "1"));
    if !scale.is_empty() {
        linear.scale = cell.number_in(scale)?;
    }
    linear.divisor = cell.number_in(divisor)?;
    Ok(linear)
}

/// Decimals, a resolution and a unit such as `0.1V` each state the size of one step, which a scale
/// may state again. Gives the unit.
fn apply_steps(
    entry: &Entry,
    is_float: bool,
    linear: &mut Linear,
) -> Result<Option<String>, Problem> {
    let mut unit = None;
    for role in [Role::Exponent, Role::Decimals, Role::Resolution, Role::Unit] {
        let Some(cell) = entry.get(role) else { continue };
        let step = match role {
            Role::Exponent => power_of_ten(cell.whole_number()?),
            Role::Decimals => power_of_ten(cell.whole_number()?.saturating_neg()),
            _ => {
                let (step, name) = step_and_unit(&cell)?;
                if role == Role::Resolution && step.is_none() {
                    cell.number()?;
                }
                unit = name.or(unit);
                step.or(Some(Decimal::ONE))
            }
        };
        let step = step.ok_or_else(|| cell.problem("is out of range", "correct it"))?;
        let is_display =
            matches!(role, Role::Decimals | Role::Resolution) && !cell.column.is_mapped;
        if step == Decimal::ONE || linear.step() == Some(step) {
            continue;
        } else if linear.step() != Some(Decimal::ONE) {
            return Err(second_scaling(&cell));
        } else if is_float && is_display {
            let remedy = format!("clear the cell, or add {}", cell.column.flags(&["ignore"]));
            return Err(cell.problem("may scale this float, or only say how to show it", remedy));
        }
        (linear.scale, linear.divisor) = (step, Decimal::ONE);
    }
    Ok(unit)
}

/// `0.1 V`, `x0.01A` and `10W` have a step. `m3/h` and `1/min` are only units.
fn step_and_unit(cell: &Cell) -> Result<(Option<Decimal>, Option<String>), Problem> {
    let written = cell.written.trim_start_matches(['×', '*']);
    let written =
        written.strip_prefix(['x', 'X']).filter(|it| it.starts_with('0')).unwrap_or(written);
    let is_numeral = |it: char| fold(&it.to_string()).chars().all(|it| "0123456789.,".contains(it));
    let rest = written.trim_start_matches(is_numeral);
    let (digits, rest) = (&written[..written.len() - rest.len()], rest.trim());
    let (step, unit) = match digits {
        "" => (None, cell.written),
        "1" if rest.starts_with('/') => (None, cell.written),
        _ => (Some(cell.number_in(&fold(digits))?), rest),
    };
    let name = fold(unit.trim_prefix("1/"));
    let is_marked_whole =
        written.len() < cell.written.len() && step.is_some_and(|it| it > Decimal::ONE);
    let is_bare_whole =
        unit.is_empty() && cell.column.role == Role::Unit && step > Some(Decimal::ONE);
    if has_factor(&name) || is_marked_whole || is_bare_whole {
        let remedy = "write the size of one step before the unit, as in 0.1V, or the unit alone";
        return Err(cell.problem("has a number that may scale the value", remedy));
    }
    Ok((step, Some(unit.to_owned()).filter(|unit| !unit.is_empty())))
}

/// Whether a digit is other than a power or a formula's, as in `m3`, `s^-1` and `mmH2O`.
fn has_factor(unit: &str) -> bool {
    unit.match_indices(|it: char| it.is_ascii_digit()).any(|(at, _)| {
        let before = unit[..at].trim_end_matches(['^', '-']);
        !before.ends_with(|it: char| it.is_alphabetic() && it != 'x')
    })
}

fn two_points(entry: &Entry) -> Result<Option<TwoPoints>, Problem> {
    let cells = ENDS.map(|role| entry.get(role));
    // Kepware's `Scaling` column switches the ranges on.
    let switch = entry.columns.with(Role::Factor).next().map(|column| entry.cell(column));
    let is_on = switch.as_ref().is_some_and(|cell| is_among(&cell.text, LINEAR));
    let is_off = switch.as_ref().is_some_and(|cell| cell.text == "none");
    let has_factor = || entry.get(Role::Scale).or(entry.get(Role::Divisor)).is_some();
    if is_off || cells.iter().all(Option::is_none) && (!is_on || has_factor()) {
        return Ok(None);
    } else if let Some(cell) =
        switch.filter(|it| it.text.is_empty() && key(&it.column.header) == "scaling")
    {
        let cause = format!("the row has ranges, but its `{}` is empty", cell.column.header);
        return Err(Problem::new(cause, "write Linear or None there"));
    }
    let [Some(raw_low), Some(raw_high), Some(low), Some(high)] = cells else {
        return Err(Problem::new(
            "the row lacks one of raw low, raw high, scaled low and scaled high",
            "fill in all four or none; --column 'HEADER=raw_low' and so on names their columns",
        ));
    };
    if let Some(cell) = entry.get(Role::ScaledType).filter(|cell| !types::is_float(cell)) {
        let remedy = format!("to keep them, add {}", cell.column.flags(&["ignore"]));
        return Err(cell.problem("drops the scaled value's decimals", remedy));
    }
    let is_set = |role| entry.flag(role).map(|flag| flag == Some(true));
    let sign = if is_set(Role::Negate)? { Decimal::NEGATIVE_ONE } else { Decimal::ONE };
    let (low, high) = (low.number()? * sign, high.number()? * sign);
    // A profile's `low` is the lesser end, whichever column it came from.
    let clamp = match (is_set(Role::ClampLow)?, is_set(Role::ClampHigh)?) {
        (false, false) => None,
        (true, true) => Some("both"),
        (at_low, _) if at_low == (low < high) => Some("low"),
        _ => Some("high"),
    };
    Ok(Some(TwoPoints { ends: [raw_low.number()?, raw_high.number()?, low, high], clamp }))
}
