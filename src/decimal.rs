//! Unsigned decimal numbers, straight from bytes.

/// Parses one or more digits and nothing else. `None` also if they overflow.
#[inline]
pub(crate) fn parse(digits: &[u8]) -> Option<u64> {
    split(digits).filter(|(_, rest)| rest.is_empty()).map(|(number, _)| number)
}

/// Parses the digits at the front, and returns what follows. `None` if they are none, or overflow.
#[inline(always)]
pub(crate) fn split(bytes: &[u8]) -> Option<(u64, &[u8])> {
    /// No fewer digits can overflow.
    const LONGEST: usize = 20;
    let (mut number, mut len) = (0u64, 0);
    while let Some(digit @ 0..10) =
        bytes.get(len).map(|&byte| u64::from(byte).wrapping_sub(b'0'.into()))
    {
        number = number.wrapping_mul(10).wrapping_add(digit);
        len += 1;
    }
    let (digits, rest) = bytes.split_at(len);
    ((1..LONGEST).contains(&len) || fits(digits)).then_some((number, rest))
}

#[cold]
fn fits(digits: &[u8]) -> bool {
    str::from_utf8(digits).is_ok_and(|digits| digits.parse::<u64>().is_ok())
}
