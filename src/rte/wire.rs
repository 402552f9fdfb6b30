//! What a rank publishes in a modex: entries of a kind, a key and a value.
//!
//! The kind is one byte. The key and the value are each a length of four bytes, followed by that many bytes. Numbers
//! are little-endian.

use std::borrow::Cow;

use super::value::Value;

/// The most that one rank may publish at a time.
pub(super) const MAX_BYTES: usize = 1 << 28;

/// A value's kind and bytes, or `None` if the value cannot be published.
fn kind_and_bytes(value: &Value) -> Option<(u8, Cow<'_, [u8]>)> {
    Some(match value {
        Value::String(text) => (b's', text.as_bytes().into()),
        Value::Integer(number) => (b'i', number.to_le_bytes().to_vec().into()),
        Value::Float(number) => (b'f', number.to_le_bytes().to_vec().into()),
        Value::Bytes(bytes) => (b'b', bytes.into()),
        Value::Locality(_) => return None,
    })
}

/// The number of bytes that an entry takes, or `None` if the value cannot be published.
pub(super) fn size_of(key: &str, value: &Value) -> Option<usize> {
    let (_, bytes) = kind_and_bytes(value)?;
    Some(1 + 4 + key.len() + 4 + bytes.len())
}

/// The payload of these entries, which must take no more than [`MAX_BYTES`]. Values that cannot be published are
/// skipped.
pub(crate) fn encode<'a>(entries: impl Iterator<Item = (&'a str, &'a Value)>) -> Vec<u8> {
    let mut payload = Vec::new();
    for (key, value) in entries {
        let Some((kind, bytes)) = kind_and_bytes(value) else { continue };
        payload.push(kind);
        for field in [key.as_bytes(), &bytes] {
            payload.extend((field.len() as u32).to_le_bytes());
            payload.extend(field);
        }
    }
    payload
}

/// The entries of a payload, or `None` if the payload is malformed.
pub(crate) fn decode(mut payload: &[u8]) -> Option<Vec<(String, Value)>> {
    fn field<'a>(payload: &mut &'a [u8]) -> Option<&'a [u8]> {
        let len = u32::from_le_bytes(payload.split_off(..4)?.try_into().ok()?);
        payload.split_off(..len as usize)
    }
    let mut entries = Vec::new();
    while let Some(kind) = payload.split_off_first() {
        let key = str::from_utf8(field(&mut payload)?).ok()?;
        let bytes = field(&mut payload)?;
        let value = match kind {
            b's' => str::from_utf8(bytes).ok()?.into(),
            b'i' => Value::Integer(i128::from_le_bytes(bytes.try_into().ok()?)),
            b'f' => f64::from_le_bytes(bytes.try_into().ok()?).into(),
            b'b' => bytes.into(),
            _ => return None,
        };
        entries.push((key.into(), value));
    }
    Some(entries)
}

#[test]
fn a_damaged_payload_is_refused_or_means_exactly_its_bytes() {
    let write = |entries: &[(String, Value)]| encode(entries.iter().map(|(key, value)| (key.as_str(), value)));
    let entries = [("é", "text".into()), ("", (-5).into()), ("x", 0.5.into()), ("y", b"".into())]
        .map(|(key, value)| (key.to_owned(), value));
    let whole = write(&entries);
    let mut random = fastrand::Rng::with_seed(1);
    assert_eq!(decode(&whole).unwrap(), entries);
    assert_eq!(whole.len(), entries.iter().filter_map(|(key, value)| size_of(key, value)).sum::<usize>());
    assert_eq!((0..whole.len()).filter(|end| decode(&whole[..*end]).is_some()).count(), entries.len());
    for _ in 0..20_000 {
        let mut damaged = whole.clone();
        for _ in 0..random.u8(1..4) {
            damaged[random.usize(..whole.len())] = random.u8(..);
        }
        assert!(decode(&damaged).is_none_or(|entries| write(&entries) == damaged));
    }
}
