//! A cell of text as a tag's value.

use millrace_model::settings::Problem;
use millrace_model::written::{DecimalMark, parse_bool, parse_number};
use millrace_model::{Field, FieldType, Reason, Value};

use crate::spreadsheet::RowWriter;

/// A spreadsheet's errors, such as `#N/A` and `#DIV/0!`, are no value either.
const NO_VALUE: &[&str] = &[
    "",
    "-",
    "–",
    "?",
    "null",
    "none",
    "nan",
    "inf",
    "-inf",
    "infinity",
    "-infinity",
    "na",
    "n/a",
];

/// Remembers the decimal mark that the file has shown, which settles what `1,234` means.
#[derive(Default)]
pub struct CellReader {
    decimal_mark: Option<DecimalMark>,
}

impl CellReader {
    pub fn read(&mut self, cell: &str, field: &Field) -> Result<Value, Problem> {
        let is_void =
            cell.starts_with('#') || NO_VALUE.iter().any(|it| it.eq_ignore_ascii_case(cell));
        let value = match field.ty {
            FieldType::Text if !cell.is_empty() => Ok(RowWriter::original_text(cell).into()),
            _ if is_void => Ok(Value::Unknown(Reason::NotPolled)),
            FieldType::Bool => parse_bool(cell).map(Value::Bool),
            _ => {
                let unit = field.unit.as_deref().unwrap_or_default();
                self.number(cell.trim_suffix(unit))
            }
        };
        value.map_err(|cause| {
            Problem::new(
                format!("`{cell}` under `{}` {cause}", field.name),
                "write values as in 1234.5 and true, and leave an unknown one empty",
            )
        })
    }

    /// Exactly as written, since rules compare an `f32` too by the digits that it prints as.
    fn number(&mut self, text: &str) -> Result<Value, &'static str> {
        let [point, comma] = [DecimalMark::Point, DecimalMark::Comma].map(Some);
        match (parse_number(text, point), parse_number(text, comma)) {
            (Ok(one), Ok(other)) => match self.decimal_mark {
                Some(DecimalMark::Comma) => Ok(other),
                None if text.contains(',') => {
                    Err("has a comma that may mark decimals or thousands")
                }
                _ => Ok(one),
            },
            (_, Ok(number)) => {
                self.decimal_mark = comma;
                Ok(number)
            }
            (number, Err(_)) => number.inspect(|_| self.decimal_mark = point),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The last of a file's cells.
    fn read(cells: &[&str]) -> Result<String, Problem> {
        let field = Field { unit: Some("°C".into()), ..Field::new("temp", FieldType::Int) };
        let mut reader = CellReader::default();
        let values: Result<Vec<_>, _> = cells.iter().map(|it| reader.read(it, &field)).collect();
        Ok(values?.last().unwrap().to_string())
    }

    #[test]
    fn numbers_are_read_as_people_write_them() {
        for cell in ["-1234.5", "-1234,5", "-1,234.50", "-1.234,5", "−1 234,5 °C", "-1.2345E+03"]
        {
            assert_eq!(read(&[cell]).unwrap(), "-1234.5", "{cell}");
        }
        assert_eq!(read(&["9,007,199,254,740,993"]).unwrap(), "9007199254740993");
        assert_eq!(read(&["0,125"]).unwrap(), "0.125");
        assert_eq!(read(&["N/A"]).unwrap(), "");
    }

    #[test]
    fn a_mark_that_could_mean_two_things_goes_by_the_rest_of_the_file() {
        assert!(read(&["1,234"]).unwrap_err().cause.contains("decimals or thousands"));
        assert_eq!(read(&["2.5", "1,234"]).unwrap(), "1234");
        assert_eq!(read(&["2,5", "1,234"]).unwrap(), "1.234");
        assert_eq!(read(&["2,5", "1.234"]).unwrap(), "1234");
    }

    #[test]
    fn what_is_no_number_is_refused() {
        for cell in ["hot", "1.2.3", "12 5", "251 °F", "5%", "1,23,4", "."] {
            assert!(read(&[cell]).is_err(), "{cell}");
        }
    }
}
