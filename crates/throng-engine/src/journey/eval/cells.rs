//! Converts the cells of data files, and the variables given to a run, to values.

use throng_model::Table;

use super::Value;

/// The values of one row. `None` stands for a key that a JSON line lacks.
pub fn values(table: &Table, row: u64) -> impl Iterator<Item = Option<Value>> {
    table.row(row).map(|text| {
        if table.is_json {
            text.parse::<serde_json::Value>().ok().as_ref().map(Value::from)
        } else {
            Some(typed(text))
        }
    })
}

/// Reads a variable as Hurl does, unless that would change how a number is written, as with `1.10`.
pub fn as_given(text: &str) -> Value {
    let value = Value::infer(text);
    if value.as_float().is_some() && value.written().as_deref() != Some(text) {
        typed(text)
    } else {
        value
    }
}

/// A cell is always sent as it was written: `007` stays text, and `1.50` keeps its zero.
fn typed(cell: &str) -> Value {
    let is_plain = cell.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
    match Value::infer(cell) {
        flag @ Value::Bool(_) => flag,
        _ if !is_plain || cell.parse::<serde_json::Number>().is_err() => Value::text(cell),
        Value::Integer(number) if cell != "-0" => Value::Integer(number),
        _ => Value::Numeral(cell.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_are_sent_as_they_were_written() {
        let table = Table::read("a.csv", b"a,b,c,d\n007,1.50,-0,true\n").unwrap();
        let written: Vec<_> =
            values(&table, 0).map(|value| value.unwrap().written().unwrap()).collect();
        assert_eq!(written, ["007", "1.50", "-0", "true"]);
    }

    #[test]
    fn variables_are_sent_as_they_were_written_without_their_quotes() {
        let written = ["01234", "1.10", "+4917012", "1e3", "\"7\"", "7"]
            .map(|text| as_given(text).written().unwrap());
        assert_eq!(written, ["01234", "1.10", "+4917012", "1e3", "7", "7"]);
        assert!(matches!(as_given("7"), Value::Integer(7)));
    }
}
