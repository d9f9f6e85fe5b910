//! The wire format of protocol buffers, in which the API passes XLA's options and programs.

#![allow(missing_docs)]

/// A message being written.
#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    pub fn integer(mut self, field: u64, value: impl Into<i64>) -> Self {
        self.varint(field << 3);
        self.varint(value.into() as u64);
        self
    }

    pub fn bytes(mut self, field: u64, bytes: &[u8]) -> Self {
        self.varint(field << 3 | 2);
        self.varint(bytes.len() as u64);
        self.0.extend(bytes);
        self
    }

    pub fn message(self, field: u64, nested: Self) -> Self {
        self.bytes(field, &nested.0)
    }

    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let encoded = bytes.split_off(..=bytes.iter().position(|&byte| byte < 0x80)?)?;
    Some(encoded.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

/// The contents of each occurrence of `field`, up to where the message ends or is malformed.
pub fn occurrences(mut message: &[u8], field: u64) -> impl Iterator<Item = &[u8]> {
    let next = move || {
        let tag = take_varint(&mut message)?;
        let len = match tag & 7 {
            0 => message.iter().position(|&byte| byte < 0x80)? + 1,
            1 => 8,
            2 => take_varint(&mut message)?.try_into().ok()?,
            5 => 4,
            _ => return None,
        };
        Some((tag >> 3, message.split_off(..len)?))
    };
    std::iter::from_fn(next).filter(move |entry| entry.0 == field).map(|entry| entry.1)
}

/// The integers of `field`, packed or not.
pub(crate) fn integers(message: &[u8], field: u64) -> Vec<u64> {
    let unpack = |mut bytes| std::iter::from_fn(move || take_varint(&mut bytes));
    occurrences(message, field).flat_map(unpack).collect()
}

#[cfg(test)]
mod tests {
    use super::{Message, integers};

    #[test]
    fn integers_are_read_packed_or_not() {
        let message = Message::default().integer(1, 150).bytes(2, &[3, 0x8e, 2]).integer(2, -1);
        assert_eq!(message.0[..3], [0x08, 0x96, 0x01]);
        assert_eq!(integers(&message.0, 2), [3, 270, u64::MAX]);
        assert_eq!(integers(&message.0[..7], 2), []);
    }
}
