//! The binary protocol.

use crate::script::Transcript;

#[test]
fn stores_and_gets() {
    let script = r"
        binary get key=dog opaque=7
        binary getk key=dog
        binary replace key=dog flags=0 exptime=0 value=a
        binary append key=dog value=a
        binary prepend key=dog value=a
        binary add key=dog flags=1 exptime=0 value=b
        binary add key=dog flags=0 exptime=0 value=c
        binary replace key=dog flags=2 exptime=0 value=d
        binary append key=dog value=>
        binary prepend key=dog value=<
        binary get key=dog opaque=4294967295
        binary getk key=dog

        # A token makes any write conditional.
        binary set key=dog flags=0 exptime=0 value=e cas=<dog#1>
        binary append key=dog value=e cas=<dog#1>
        binary set key=cow flags=0 exptime=0 value=e cas=1
        binary set key=dog flags=0 exptime=0 value=e cas=<dog#4>
        binary delete key=dog cas=<dog#4>
        binary delete key=dog cas=<dog#5>
        binary delete key=dog

        # A key may hold any bytes.
        binary set key=a\x20b\r\n\x00 flags=0 exptime=0 value=\x00\xff
        binary getk key=a\x20b\r\n\x00
    ";
    Transcript::new().play(script).check("binary_stores_and_gets");
}

#[test]
fn counters() {
    let script = r"
        # An exptime of 0xffffffff means 'do not create'.
        binary incr key=n delta=1 initial=10 exptime=4294967295
        binary incr key=n delta=1 initial=10 exptime=100
        binary incr key=n delta=5 initial=0 exptime=0
        binary decr key=n delta=100 initial=0 exptime=0
        binary incr key=n delta=1 initial=0 exptime=0 cas=<n#1>
        binary get key=n
        binary set key=word flags=0 exptime=0 value=hi
        binary incr key=word delta=1 initial=0 exptime=0
        (client text)
        getattr n expiretime
    ";
    Transcript::new().play(script).check("binary_counters");
}

#[test]
fn expiry() {
    let script = r"
        binary touch key=dog exptime=10
        binary gat key=dog exptime=10
        binary gatk key=dog exptime=10
        binary set key=dog flags=5 exptime=1 value=32
        binary touch key=dog exptime=2
        binary gat key=dog exptime=3
        binary gatk key=dog exptime=4
        (wait 3.999 s)
        binary get key=dog
        (wait 0.001 s)
        binary get key=dog

        # An exptime is unsigned here, so the largest is a date in 2106.
        binary set key=dog flags=0 exptime=4294967295 value=32
        (client text)
        getattr dog expiretime
        (client a)

        binary flush exptime=5
        (wait 4.999 s)
        binary get key=dog
        (wait 0.001 s)
        binary get key=dog
        binary set key=dog flags=0 exptime=0 value=32
        binary flush
        binary get key=dog
    ";
    Transcript::new().play(script).check("binary_expiry");
}

#[test]
fn quiet_forms() {
    let script = r"
        # A quiet get says nothing of a miss, and the others nothing of success.
        binary getq key=n
        binary getkq key=n
        binary gatq key=n exptime=0
        binary gatkq key=n exptime=0
        binary addq key=n flags=0 exptime=0 value=1
        binary setq key=n flags=0 exptime=0 value=2
        binary replaceq key=n flags=0 exptime=0 value=3
        binary appendq key=n value=4
        binary prependq key=n value=5
        binary incrq key=n delta=10 initial=0 exptime=0
        binary decrq key=n delta=1 initial=0 exptime=0
        binary getq key=n
        binary getkq key=n
        binary gatq key=n exptime=0
        binary gatkq key=n exptime=0
        binary addq key=n flags=0 exptime=0 value=1
        binary deleteq key=n
        binary deleteq key=n
        binary replaceq key=n flags=0 exptime=0 value=1
        binary appendq key=n value=1
        binary incrq key=n delta=1 initial=0 exptime=4294967295
        binary flushq
        binary noop opaque=9
        binary quitq
    ";
    Transcript::new().play(script).check("binary_quiet");
}

#[test]
fn housekeeping() {
    let script = r"
        binary version
        binary noop
        binary stat key=detail\x20on
        binary set key=pet:dog flags=0 exptime=0 value=32
        binary stat key=detail\x20dump
        binary stat key=slabs opaque=3
        binary stat key=reset
        binary stat key=nonsense

        # Without -Y, a client that has credentials learns that it needs none.
        binary sasl_list
        binary sasl_auth key=PLAIN value=\x00ann\x00secret
        binary sasl_step key=PLAIN value=more
        binary quit
    ";
    Transcript::new().play(script).check("binary_housekeeping");
}

#[test]
fn errors() {
    let script = r"
        # The connection goes on.
        binary 0x1f key=dog value=swallowed
        binary set key=dog flags=0 exptime=0 value={v*1024}
        binary append key=dog value=v
        binary set key=dog flags=0 exptime=0 value={v*1025}
        binary get key=dog

        # After lengths that contradict each other or the opcode, nothing can be trusted.
        binary get key=dog body_length=1
        binary get key=dog value=extra
        binary get
        binary get key={k*251}
        binary set key=dog value=no-extras
        binary set key=dog flags=0 exptime=0 body_length=4294967295

        # The first byte settles a connection's protocol.
        binary noop
        version
    ";
    Transcript::with("-I 1k", |config| config.limits.value_bytes = 1024)
        .play(script)
        .check("binary_errors");
}
