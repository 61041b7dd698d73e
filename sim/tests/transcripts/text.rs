//! The classic text protocol.

use crate::script::Transcript;

#[test]
fn set_and_get() {
    let script = r"
        get dog
        set dog 5 0 2
        32
        get dog
        set cat 4294967295 0 0
        \r\n\
        get cat cow dog dog

        # A token stays while the item is unchanged.
        gets dog cat
        gets dog
        set dog 0 0 2
        33
        gets dog

        # Keys and values come back byte for byte.
        set \x01\x7f\xff 0 0 9
        \x00\r\nEND\r\n\xff
        get \x01\x7f\xff
        set {k*250} 0 0 1048576
        {v*1048576}
        get {k*250}
    ";
    Transcript::new().play(script).check("text_set_and_get");
}

#[test]
fn conditional_stores() {
    let script = r"
        replace dog 0 0 1
        a
        append dog 0 0 1
        a
        prepend dog 0 0 1
        a
        add dog 1 0 1
        b
        add dog 2 0 1
        c
        get dog
        replace dog 3 100 1
        d

        # These two ignore their flags and exptime.
        append dog 9 9 1
        >
        prepend dog 9 9 1
        <
        get dog
        getattr dog expiretime
    ";
    Transcript::new().play(script).check("text_conditional_stores");
}

#[test]
fn cas() {
    let script = r"
        cas dog 0 0 1 1
        a
        set dog 0 0 1
        a
        gets dog
        cas dog 7 0 1 <dog#1>
        b
        cas dog 0 0 1 <dog#1>
        c
        cas dog 0 0 1 0
        c
        gets dog
        append dog 0 0 1
        d
        gets dog
    ";
    Transcript::new().play(script).check("text_cas");
}

#[test]
fn counters() {
    let script = r"
        incr n 1
        decr n 1
        set n 5 100 2
        10
        incr n 90
        decr n 91

        # A shorter number is not padded. The flags and deadline stay.
        get n
        getattr n expiretime

        # decr stops at 0, and incr wraps at 2^64.
        decr n 100
        incr n 18446744073709551615
        incr n 2
    ";
    Transcript::new().play(script).check("text_counters");
}

#[test]
fn touch_and_delete() {
    let script = r"
        touch dog 10
        gat 10 dog
        set dog 0 10 1
        a
        gets dog

        # The deadline changes, and the token stays.
        touch dog 20
        getattr dog expiretime
        gat 30 cow dog
        getattr dog expiretime
        gats 0 dog
        getattr dog expiretime

        delete dog
        delete dog
        set dog 0 0 1
        a
        delete dog 0
        get dog
    ";
    Transcript::new().play(script).check("text_touch_and_delete");
}

#[test]
fn flush_all() {
    let script = r"
        set dog 0 0 1
        a
        flush_all
        get dog

        # A delayed flush takes what was stored while it was pending, and nothing later.
        set before 0 0 1
        a
        flush_all 10
        (wait 9.999 s)
        set during 0 0 1
        b
        get before during
        (wait 0.001 s)
        set after 0 0 1
        c
        get before during after

        # A newer flush replaces a pending one, and brings nothing back.
        flush_all 1
        flush_all 2.5
        (wait 2.499 s)
        get before after
        (wait 0.001 s)
        get after

        # The delay is an exptime: a date counts, and a negative or a past date means now.
        set dog 0 0 1
        a
        flush_all 1800000020
        (wait 7.499 s)
        get dog
        (wait 0.001 s)
        get dog
        set dog 0 0 1
        a
        flush_all -1
        get dog
        set dog 0 0 1
        a
        flush_all 1000000000
        get dog
    ";
    Transcript::new().play(script).check("text_flush_all");
}

#[test]
fn noreply() {
    let script = r"
        set n 0 0 1 noreply
        1
        add n 0 0 1 noreply
        2
        replace n 0 0 1 noreply
        3
        append n 0 0 1 noreply
        4
        prepend n 0 0 1 noreply
        5
        incr n 10 noreply
        decr n 1 noreply
        touch n 100 noreply
        gets n
        cas n 0 0 1 <n#1> noreply
        x

        # It silences errors too, or every later reply would be paired with the wrong request.
        incr n 1 noreply
        touch n soon noreply
        set n bad 0 1 noreply
        y
        set big 0 0 1048577 noreply
        {v*1048577}
        get n

        delete n noreply
        flush_all noreply
        verbosity 0 noreply
        get n
    ";
    Transcript::new().play(script).check("text_noreply");
}

#[test]
fn framing() {
    let script = r"
        version
        version with arguments
        verbosity 0

        # LF alone ends a command line, and spaces may repeat or trail.
        set  dog   0 0 2 \n\
        32
        get   dog  \n\

        # A request may arrive in pieces, or together with others.
        ge\
        t do\
        g\r\
        \n\
        incr dog 1\r\nincr dog 1\r\nget dog

        # A line of keys may be far longer than other lines.
        get {absent *10000}dog

        # What comes before a quit is answered.
        get dog\r\nquit\r\nget dog
    ";
    Transcript::new().play(script).check("text_framing");
}
