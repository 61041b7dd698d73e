//! Exptimes, clustered on the edges.

use crate::dice::Dice;
use crate::model::{DAY, Moment, SECOND, YEAR};
use crate::request::Exptime;

/// In seconds. Each is tried with its neighbours.
const EDGES: &[i64] = &[
    0,
    -1,
    2_592_000,
    2_592_000,
    2_678_400,
    1_000_000_000,
    1 << 31,
    4_102_444_800,
    4_292_375_296,
    1 << 32,
    (1 << 32) + 60,
    253_402_300_799,
    i64::MAX,
    i64::MIN,
];

pub(super) fn any(dice: &mut Dice, now: Moment) -> Exptime {
    let around = |dice: &mut Dice, millis: i64| {
        Exptime::millis((millis + dice.pick(&[-SECOND, -1, 0, 1, SECOND])).max(0))
    };
    match dice.within(0..=19) {
        0..5 => Exptime::seconds(dice.scale(120) as i64),
        5..7 => Exptime::millis(dice.scale(5000) as i64),
        7 => Exptime { micros: i128::from(dice.scale(3_000_000)) * dice.pick(&[1, 1, -1]) },
        8 => Exptime::seconds(dice.scale(2_592_000) as i64),
        9 => around(dice, 30 * DAY),
        10 => around(dice, now.wall),
        11 => around(dice, now.wall - YEAR),
        12..14 => Exptime::seconds(now.wall / SECOND + dice.scale(1 << 33) as i64),
        _ => Exptime::seconds(dice.pick(EDGES).saturating_add(dice.pick(&[-1, 0, 0, 1]))),
    }
}

/// One that the binary protocol can carry.
pub(super) fn unsigned(dice: &mut Dice, now: Moment) -> Exptime {
    Exptime::seconds((any(dice, now).whole_seconds() as u32).into())
}
