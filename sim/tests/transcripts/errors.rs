//! Bad input in the text protocol, and what the flags forbid.

use lapsed::{MIB, Protocols};

use crate::script::Transcript;

#[test]
fn bad_lines() {
    let script = r"
        set dog 0 0 2
        32
        frobnicate
        GET dog
        \r\n\
        get
        get dog {k*251} dog
        delete
        delete dog 10
        delete dog 0 extra
        delete {k*251}
        touch dog
        touch dog soon
        gat soon dog
        gat 10
        flush_all soon
        incr dog
        incr dog x
        incr dog -1
        incr dog 18446744073709551616
        verbosity
        explain
        stats nonsense
        stats detail
        stats cachedump 64 0
        lru_crawler metadump 64

        # None of that changed anything.
        get dog
        getattr dog expiretime

        set word 0 0 2
        hi
        incr word 1
    ";
    Transcript::new().play(script).check("errors_bad_lines");
}

#[test]
fn bad_stores() {
    let script = r"
        set dog 0 0 2
        32

        # When the byte count is readable, the block is swallowed and the error follows it.
        set dog x 0 9
        flush_all
        set dog 4294967296 0 9
        flush_all
        set dog 0 18446744073709551615 9
        flush_all
        set {k*251} 0 0 9
        flush_all
        cas dog 0 0 9
        flush_all

        # Otherwise the error comes at once.
        set dog 0 0
        set dog 0 0 x
        set dog 0 0 -1
        set dog 0 0 2147483646

        # After a block of the wrong length, the rest of its line is skipped.
        set dog 0 0 2
        32 flush_all
        get dog

        # Only a set that is too large removes the old value.
        replace dog 0 0 1025
        {v*1025}
        append dog 0 0 1023
        {v*1023}
        get dog
        set dog 0 0 1025
        {v*1025}
        get dog
    ";
    Transcript::with("-I 1k", |config| config.limits.value_bytes = 1024)
        .play(script)
        .check("errors_bad_stores");
}

#[test]
fn input_that_closes() {
    let script = r"
        # A browser's request: its body must not run as commands.
        POST / HTTP/1.1\r\n\r\nversion

        # A line may have 2,048 bytes.
        version{ *2041}
        version{ *2042}

        # A line of keys may have 4 MiB.
        get{ *4194298}dog
        get{ *4194299}dog
    ";
    Transcript::new().play(script).check("errors_that_close");
}

#[test]
fn too_many_connections() {
    let script = r"
        version
        (client b)
        version
        (client a)
        quit
        (client b)
        version
    ";
    Transcript::with("-c 1", |config| config.max_connections = 1)
        .play(script)
        .check("errors_too_many_connections");
}

#[test]
fn forbidden_commands() {
    let script = r"
        set a:1 0 0 1
        1
        flush_all
        flush_prefix a
        stats cachedump 1 0
        stats detail on
        lru_crawler metadump all
        lru_crawler mgdump all
        shutdown
        (client b)
        binary flush
        binary get key=a:1
    ";
    Transcript::with("-F -X", |config| {
        (config.flush_enabled, config.dump_enabled) = (false, false)
    })
    .play(script)
    .check("errors_forbidden");
}

#[test]
fn text_only() {
    let script = r"
        \x80
        version
    ";
    Transcript::with("-B ascii", |config| config.protocols = Protocols::Text)
        .play(script)
        .check("errors_text_only");
}

#[test]
fn binary_only() {
    let script = r"
        version
        binary version
    ";
    Transcript::with("-B binary", |config| config.protocols = Protocols::Binary)
        .play(script)
        .check("errors_binary_only");
}

#[test]
fn a_full_cache_that_may_not_evict() {
    let script = r"
        set old 0 0 1
        a
        set big 0 0 1000000
        {v*1000000}
        set old 0 0 1000000
        {v*1000000}
        explain old
        ms new 1000000
        {v*1000000}
        mg big s
        (client b)
        binary set key=new flags=0 exptime=0 value={v*1000000}
    ";
    let transcript = Transcript::with("-m 2 -M", |config| {
        (config.limits.memory_bytes, config.evict) = (2 * MIB, false);
    });
    transcript.play(script).check("errors_out_of_memory");
}
