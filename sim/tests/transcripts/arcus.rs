//! Arcus's commands, and sticky items.

use lapsed::MIB;

use crate::script::Transcript;

#[test]
fn attributes() {
    let script = r"
        getattr dog
        setattr dog expiretime=10
        set dog 5 1000 2
        32
        getattr dog
        getattr dog expiretime type
        getattr dog flags maxcount

        # setattr keeps the token.
        gets dog
        setattr dog expiretime=253402300799
        getattr dog expiretime
        setattr dog expiretime=0
        getattr dog expiretime
        gets dog

        setattr dog expiretime=soon
        setattr dog expiretime=18446744073709551615
        setattr dog flags=1
        setattr dog
        getattr
        setattr dog expiretime=-1
        getattr dog
    ";
    Transcript::new().play(script).check("arcus_attributes");
}

#[test]
fn counters_that_create() {
    let script = r"
        incr up 5 7 100 10
        incr up 5 8 200 10
        getattr up
        decr down 5 0 0 10
        decr down 5 0 0 10
        incr other 5 0 0
        incr other 5 0 soon 10
        get other
    ";
    Transcript::new().play(script).check("arcus_counters");
}

#[test]
fn mget() {
    let script = r"
        set dog 1 0 2
        32
        set cat 2 0 1
        9
        mget 11 3
        dog cow cat
        mgets 7 2
        cat dog

        # Both counts must be right.
        mget 7 3
        cat dog
        mget 8 2
        cat dog
        mget 7
    ";
    Transcript::new().play(script).check("arcus_mget");
}

#[test]
fn flush_prefix() {
    let script = r"
        set a:1 0 0 1 noreply\r\n1\r\nset a:b:1 0 0 1 noreply\r\n2
        set ab:1 0 0 1 noreply\r\n3\r\nset a 0 0 1 noreply\r\n4
        flush_prefix a:b
        get a:1 a:b:1 ab:1 a
        flush_prefix a
        get a:1 ab:1 a
        explain a:1
        flush_prefix <null> noreply
        get ab:1 a
        flush_prefix unused

        # It replaces the pending flush of the same prefix only.
        set a:1 0 0 1
        5
        flush_prefix a 1
        flush_prefix ab 1
        flush_prefix a 2
        (wait 1 s)
        get a:1 ab:1
        (wait 1 s)
        get a:1

        flush_prefix
        flush_prefix a soon
    ";
    Transcript::new().play(script).check("arcus_flush_prefix");
}

#[test]
fn sticky_items() {
    let script = r"
        set rock 0 -1 1
        a
        set leaf 0 100 1
        b
        getattr rock expiretime
        explain rock
        mg rock t

        # Only a store can make an item sticky or unsticky.
        touch rock 100
        gat 0 rock
        setattr rock expiretime=100
        touch leaf -1
        gat -1 leaf
        setattr leaf expiretime=-1
        touch rock -1
        append rock 0 0 1
        a
        (wait 4000000000 s)
        get rock leaf

        # Other negatives expire at once.
        set leaf 0 -2 1
        b
        get leaf

        # A set that does not fit in -g also removes the old value.
        set big 0 -1 600000
        {v*600000}
        set rock 0 -1 600000
        {v*600000}
        explain rock

        # A delete, a new set and a flush each remove one.
        delete big
        set rock 0 -1 600000
        {v*600000}
        set rock 0 5 1
        c
        getattr rock expiretime
        incr count 1 0 -1 7
        getattr count expiretime
        flush_all
        get count
    ";
    Transcript::with("-g 1", |config| config.limits.sticky_bytes = MIB)
        .play(script)
        .check("arcus_sticky");
}

#[test]
fn too_many_prefix_flushes() {
    Transcript::new()
        .aside("4,096 prefixes have a flush pending", |rig| {
            let flushes: String = (0..4096).map(|n| format!("flush_prefix p{n} 100\r\n")).collect();
            let client = rig.net.connect(crate::rig::CACHE);
            assert_eq!(rig.ask(&client, flushes.as_bytes()), b"OK\r\n".repeat(4096));
        })
        .play("flush_prefix other 100\nflush_prefix p0 200\nflush_all 300")
        .check("arcus_flush_prefix_limit");
}
