//! Writing the JSON that users read: the trace, and the answers of the command.

use std::fmt::Write;

pub(crate) trait Json {
    fn write(&self, writer: &mut Writer);
}

pub(crate) struct Writer {
    text: String,
    /// How many lists and objects are open. `None` if all goes on one line.
    depth: Option<usize>,
}

pub(crate) fn on_one_line(value: &dyn Json) -> String {
    let mut writer = Writer { text: String::new(), depth: None };
    value.write(&mut writer);
    writer.text
}

#[cfg(any(feature = "cli", test))]
pub(crate) fn indented(value: &dyn Json) -> String {
    let mut writer = Writer { text: String::new(), depth: Some(0) };
    value.write(&mut writer);
    writer.text
}

impl Writer {
    /// Writes a list or an object. `write_item` takes the item's position.
    fn enclose(&mut self, [open, close]: [char; 2], len: usize, write_item: &dyn Fn(&mut Self, usize)) {
        let outer = self.depth;
        self.text.push(open);
        self.depth = outer.map(|depth| depth + 1);
        for position in 0..len {
            if position > 0 {
                self.text.push(',');
            }
            self.break_line();
            write_item(self, position);
        }
        self.depth = outer;
        if len > 0 {
            self.break_line();
        }
        self.text.push(close);
    }

    fn break_line(&mut self) {
        if let Some(depth) = self.depth {
            let _ = write!(self.text, "\n{:1$}", "", 2 * depth);
        }
    }
}

pub(crate) type Field<'a> = (&'a str, &'a dyn Json);

pub(crate) struct Object<'a>(pub(crate) &'a [Field<'a>]);

impl Json for Object<'_> {
    fn write(&self, writer: &mut Writer) {
        writer.enclose(['{', '}'], self.0.len(), &|writer, position| {
            let (name, value) = self.0[position];
            name.write(writer);
            writer.text += if writer.depth.is_some() { ": " } else { ":" };
            value.write(writer);
        });
    }
}

/// Implements [`Json`] for a struct, as an object with the fields that are given.
#[cfg(feature = "cli")]
macro_rules! for_struct {
    ($type:ty { $($field:ident),* }) => {
        impl $crate::base::json::Json for $type {
            fn write(&self, writer: &mut $crate::base::json::Writer) {
                $crate::base::json::Object(&[$((stringify!($field), &self.$field)),*]).write(writer);
            }
        }
    };
}

#[cfg(feature = "cli")]
pub(crate) use for_struct;

impl<T: Json> Json for Vec<T> {
    fn write(&self, writer: &mut Writer) {
        writer.enclose(['[', ']'], self.len(), &|writer, position| self[position].write(writer));
    }
}

impl<T: Json> Json for Option<T> {
    fn write(&self, writer: &mut Writer) {
        match self {
            Some(value) => value.write(writer),
            None => writer.text += "null",
        }
    }
}

impl Json for &str {
    fn write(&self, writer: &mut Writer) {
        writer.text.push('"');
        for letter in self.chars() {
            match letter {
                '"' => writer.text += "\\\"",
                '\\' => writer.text += "\\\\",
                '\n' => writer.text += "\\n",
                ..' ' => _ = write!(writer.text, "\\u{:04x}", letter as u32),
                _ => writer.text.push(letter),
            }
        }
        writer.text.push('"');
    }
}

impl Json for String {
    fn write(&self, writer: &mut Writer) {
        self.as_str().write(writer);
    }
}

impl Json for f64 {
    fn write(&self, writer: &mut Writer) {
        if self.is_finite() {
            let _ = write!(writer.text, "{self:?}");
        } else {
            writer.text += "null";
        }
    }
}

macro_rules! as_displayed {
    ($($type:ty),*) => {$(
        impl Json for $type {
            fn write(&self, writer: &mut Writer) {
                let _ = write!(writer.text, "{self}");
            }
        }
    )*};
}

as_displayed!(bool, i32, u8, u64, usize);

#[test]
fn serde_json_reads_what_was_written_and_indents_it_alike() {
    let text = String::from_iter(('\0'..='\u{ff}').chain(['\u{2028}', '😀']));
    let floats = vec![0.1, -2.0, 1e-300, f64::NAN, f64::INFINITY];
    let written = on_one_line(&Object(&[("text", &text), ("floats", &floats), ("most", &u64::MAX)]));
    let expected = serde_json::json!({ "text": text, "floats": [0.1, -2.0, 1e-300, null, null], "most": u64::MAX });
    assert_eq!(serde_json::from_str::<serde_json::Value>(&written).unwrap(), expected);

    let written = indented(&Object(&[("a", &vec![vec![], vec![Some(-1), None]]), ("b", &Object(&[])), ("c", &true)]));
    let expected = serde_json::json!({ "a": [[], [-1, null]], "b": {}, "c": true });
    assert_eq!(written, serde_json::to_string_pretty(&expected).unwrap());
}
