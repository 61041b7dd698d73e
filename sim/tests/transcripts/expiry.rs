//! Exptimes, deadlines, the 30-day trap and `explain`.

use lapsed::{LongTtl, MIB};

use crate::rig::{CACHE, START};
use crate::script::{Transcript, check};

/// What a key is after a command gave it an exptime.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Hit,
    Miss,
    /// The command failed, and changed nothing.
    Error,
}

const EXPTIMES: [(&str, Outcome, &str); 26] = {
    use Outcome::{Error, Hit, Miss};
    [
        ("0", Hit, "never expires"),
        ("0.0001", Hit, "a positive fraction never rounds to 0"),
        ("0.25", Hit, "a fraction"),
        ("1", Hit, "seconds from now"),
        ("2592000", Hit, "30 days, the longest lifetime"),
        ("2592001", Miss, "a date in 1970"),
        ("1000000000", Miss, "a date in 2001"),
        ("1800000000", Miss, "now"),
        ("1800000060", Hit, "now + 60"),
        ("2147483648", Hit, "2^31"),
        ("4102444800", Hit, "the year 2100"),
        ("4292375295", Hit, "the last date before the wrapped negatives"),
        ("4292375296", Miss, "-2592000, wrapped"),
        ("4294967295", Miss, "-1, wrapped"),
        ("4294967296", Hit, "2^32"),
        ("4294967356", Hit, "2^32 + 60"),
        ("253402300799", Hit, "the year 9999"),
        ("9223372036854775807", Hit, "2^63 - 1"),
        ("-0.5", Miss, "a negative fraction"),
        ("-1", Miss, "negative, without -g"),
        ("-9223372036854775808", Miss, "-2^63"),
        ("9223372036854775808", Error, "2^63"),
        ("18446744073709551615", Error, "2^64 - 1"),
        ("-9223372036854775809", Error, "-2^63 - 1"),
        ("1e3", Error, "not a decimal"),
        ("soon", Error, "not a number"),
    ]
};

/// Every way to give `dog` the exptime `@` in text, and the reply if it is accepted.
const COMMANDS: [(&str, &[&str]); 9] = [
    (r"set dog 0 @ 1\r\n1", &["STORED"]),
    (r"replace dog 0 @ 1\r\n1", &["STORED"]),
    ("touch dog @", &["TOUCHED"]),
    ("gat @ dog", &["VALUE dog 0 1", "1", "END"]),
    ("setattr dog expiretime=@", &["OK"]),
    (r"ms dog 1 T@\r\n1", &["HD"]),
    ("mg dog T@", &["HD"]),
    ("ma dog D0 T@", &["HD"]),
    ("md dog I T@", &["HD"]),
];

/// Runs a command on a live `dog`, and returns what came of it and what `explain` then says.
fn apply(exptime: &str, command: &str, accepted: &[&str]) -> (Outcome, Vec<String>) {
    let mut transcript = Transcript::new().play(r"set dog 0 777 1\r\n1");
    let reply = transcript.say(&command.replace('@', exptime));
    let explanation = transcript.say("explain dog");
    if reply != accepted {
        assert!(matches!(&reply[..], [line] if line.contains("_ERROR ")), "{reply:?}");
        assert_eq!(explanation, ["ATTR state=live", "ATTR expiretime=777", "END"]);
        return (Outcome::Error, explanation);
    }
    match &transcript.say("get dog")[..] {
        [end] if end == "END" => (Outcome::Miss, explanation),
        lines => {
            assert_eq!(lines, ["VALUE dog 0 1", "1", "END"]);
            (Outcome::Hit, explanation)
        }
    }
}

#[test]
fn every_command_reads_an_exptime_alike() {
    let mut table = format!("Now is {START}. Each row holds for:\n");
    table.extend(COMMANDS.map(|(command, _)| format!("  {}\n", command.replace('@', "<exptime>"))));
    table += "\nexptime               get    explain";
    for (exptime, expected, meaning) in EXPTIMES {
        let results = COMMANDS.map(|(command, accepted)| apply(exptime, command, accepted));
        let explanation = &results[0].1;
        for ((command, _), result) in COMMANDS.iter().zip(&results) {
            assert_eq!(*result, (expected, explanation.clone()), "{command} with {exptime}");
        }
        let state = match expected {
            Outcome::Error => "unchanged".into(),
            _ => explanation[..2].join(" ").replace("ATTR ", ""),
        };
        table += &format!("\n{exptime:22}{:7}{state:40}# {meaning}", format!("{expected:?}"));
    }
    check("expiry_classes", &table);
}

#[test]
fn deadlines() {
    let script = r"
        # A lifetime is exact wherever in a second it starts. Time left is rounded up.
        (wait 0.7 s)
        add lock 0 1 1
        a
        (wait 0.999 s)
        add lock 0 1 1
        b
        getattr lock expiretime
        (wait 0.001 s)
        add lock 0 0.25 1
        b
        (wait 0.249 s)
        get lock
        (wait 0.001 s)
        get lock

        # A date is converted at the write. Later steps of the wall clock move nothing.
        set dog 0 1800000060 1
        a
        (wall clock 1900000000)
        getattr dog expiretime
        (wall clock 1000000000)
        (wait 58.049 s)
        get dog
        (wait 0.001 s)
        get dog

        # 2038 and 2106 are ordinary years.
        (wall clock 1800000000)
        set dog 0 4294967356 1
        a
        (wait 2494967355.999 s)
        getattr dog expiretime
        (wait 0.001 s)
        get dog
    ";
    Transcript::new().play(script).check("expiry_deadlines");
}

#[test]
fn expired_at_once() {
    let script = r"
        # The command replies as usual, and then the key is absent, old value included.
        set dog 0 0 1
        a
        set dog 0 -1 1
        b
        get dog
        set dog 0 0 1
        a
        gat -1 dog
        get dog
        incr n 1 0 -1 10
        get n

        # An add leaves a live key alone.
        set dog 0 0 1
        a
        add dog 0 -1 1
        b
        get dog
    ";
    Transcript::new().play(script).check("expiry_at_once");
}

#[test]
fn the_30_day_trap() {
    let script = r"
        set blog 0 1000000000 1
        a
        get blog
        (wait 12 s)
        explain blog

        # The log warns at most once a minute.
        set blog 0 2592001 1
        a
        (wait 48 s)
        set blog 0 2592001 1
        a

        # libmemcached's test for a key is exempt, and leaves no trace.
        (wait 60 s)
        add probed 0 2678400 0\r\n
        explain probed
        set probed 0 0 1
        a
        add probed 0 2678400 0\r\n
        get probed
    ";
    Transcript::new().play(script).check("expiry_trap");
}

#[test]
fn long_ttl_as_duration() {
    let script = r"
        set blog 0 1000000000 1
        a
        explain blog

        # A date in the future, or less than a year ago, is still a date.
        set blog 0 1800000060 1
        a
        explain blog
        set blog 0 1799999000 1
        a
        explain blog
        add probed 0 2678400 0\r\n
        explain probed
    ";
    Transcript::with("--long-ttl duration", |config| config.long_ttl = LongTtl::Duration)
        .play(script)
        .check("expiry_long_ttl_duration");
}

#[test]
fn long_ttl_rejected() {
    let script = r"
        set blog 0 100 1
        a
        set blog 0 1000000000 1
        b
        touch blog 2592001
        gat 2592001 blog blog
        mg blog T2592001
        mg blog v t
        add probed 0 2678400 0\r\n
        (client b)
        binary touch key=blog exptime=2592001
    ";
    Transcript::with("--long-ttl reject", |config| config.long_ttl = LongTtl::Reject)
        .play(script)
        .check("expiry_long_ttl_reject");
}

#[test]
fn explain() {
    let script = r"
        explain dog
        set dog 0 0 1
        a
        explain dog
        touch dog 10
        (wait 0.5 s)
        explain dog
        (wait 12.5 s)
        explain dog

        set dog 0 0 1
        a
        delete dog
        (wait 5 s)
        explain dog

        set dog 0 0 1
        a
        flush_all
        (wait 7 s)
        explain dog

        set dog 0 0 1048577
        {v*1048577}
        explain dog
        set dog 0 1000000000 1
        a
        explain dog
        set dog 0 4294967295 1
        a
        explain dog

        set dog 0 0 1
        a
    ";
    Transcript::with("-m 2", |config| config.limits.memory_bytes = 2 * MIB)
        .play(script)
        .aside("another client stores 4 MB", |rig| {
            let client = rig.net.connect(CACHE);
            for key in 0..400 {
                let set = format!("set {key} 0 0 10000\r\n{}\r\n", "v".repeat(10_000));
                assert_eq!(rig.ask(&client, set.as_bytes()), b"STORED\r\n");
            }
        })
        .play("(wait 9 s)\nexplain dog")
        .check("explain");
}
