//! The meta protocol.

use crate::script::Transcript;

#[test]
fn get() {
    let script = r"
        mn
        mg dog v
        mg dog v k Oabc
        ms dog 2 F5 T100
        32

        # Flags are answered in the order asked. h and l tell of the use before this one.
        (wait 3 s)
        mg dog h l u
        mg dog v k f s t c h l Oabc
        (wait 2 s)
        mg dog l h t s
        mg dog
        me dog
        me cow

        # T sets the deadline. t is -1 when there is none.
        mg dog T30 t c
        mg dog T0 t

        # With C, a value that the client holds is not sent again.
        mg dog v C<dog#1>
        mg dog v C1

        # P and L are for proxies.
        mg dog Pa Lb s
    ";
    Transcript::new().play(script).check("meta_get");
}

#[test]
fn set() {
    let script = r"
        ms dog 1 MR
        a
        ms dog 1 MA
        a
        ms dog 1 MP
        a
        ms dog 1 ME F1 T100 c k Oabc
        b
        ms dog 1 ME
        c
        ms dog 1 MA s
        >
        ms dog 1 MP s
        <
        mg dog v f t
        ms dog 1 MR F2
        d
        ms dog 1 MS F3 c
        e

        # C compares tokens, and E chooses the new one.
        ms dog 1 C<dog#1>
        f
        ms cow 1 C1
        f
        ms dog 1 C<dog#2> E77 c
        g
        mg dog v c f t

        # With N, an append creates a missing item.
        ms log 1 MA N60
        a
        mg log v t
    ";
    Transcript::new().play(script).check("meta_set");
}

#[test]
fn delete() {
    let script = r"
        md dog k Oabc
        ms dog 2 F5 c
        32
        md dog C1

        # x keeps the item, without its value.
        md dog x
        mg dog v f c
        md dog C<dog#2> k
        mg dog v
    ";
    Transcript::new().play(script).check("meta_delete");
}

#[test]
fn arithmetic() {
    let script = r"
        ma n
        ma n N100 J10 v t c
        ma n
        ma n v D5 MI
        ma n v M+
        ma n v MD
        ma n v D100 M-
        ma n v T30 t k Oabc
        ma n v C<n#1>
        ma n v E5 c
        ma n v C5
        ms word 2
        hi
        ma word
    ";
    Transcript::new().play(script).check("meta_arithmetic");
}

#[test]
fn quiet_mode() {
    let script = r"
        # q hides a miss of mg, and the success of the others. mn marks the end.
        mg dog v q
        ms dog 1 q
        1
        ma dog q
        mg dog v q k
        ms dog 1 ME q
        2
        md dog q
        md dog q
        ma dog q
        mn
    ";
    Transcript::new().play(script).check("meta_quiet");
}

#[test]
fn base64_keys() {
    let script = r"
        # This key is 'a b', CRLF and a NUL.
        ms YSBiDQoA 1 b k
        1
        mg YSBiDQoA b v k
        ma YSBiDQoA b v
        me YSBiDQoA b
        mg YSBiDQoA v
        md YSBiDQoA b k

        # It is a spelling, not another key.
        ms ZG9n 2 b
        32
        get dog
    ";
    Transcript::new().play(script).check("meta_base64_keys");
}

#[test]
fn recache() {
    let script = r"
        # N creates an empty item on a miss. One client wins (W), and others hear of it (Z).
        mg dog v N30 t c
        mg dog v N30
        ms dog 2 T100 C<dog#1>
        32
        mg dog v

        # R gives a win when less than that is left.
        mg dog R30 t
        (wait 71 s)
        mg dog R30 t
        mg dog R30 t

        # md I marks the item stale (X) and gives it a new token. Again one client wins.
        ms dog 2 T100 c
        33
        md dog I T30
        mg dog v t c
        mg dog v

        # ms I stores with an outdated token, but the item stays stale.
        ms dog 2 I C<dog#2>
        34
        mg dog v t c
        ms dog 2 C<dog#4>
        35
        mg dog v
    ";
    Transcript::new().play(script).check("meta_recache");
}

#[test]
fn errors() {
    let script = r"
        mg
        mg {k*251} v
        mg dog v v
        mg dog z
        mg dog Tsoon
        mg dog T18446744073709551615
        mg dog O{o*32}
        mg !!!! b
        md dog Cx
        ma dog Dx
        ma dog MX
        mz dog

        # The data block of a refused ms is never run as a command.
        ms dog 2 MX
        mn
        ms dog 2 F4294967296
        mn
        ms dog 1048577
        {v*1048577}
        ms dog 1
        abc
        ms dog
        ms dog -1

        # q does not hide errors.
        mg dog q z
        mn
    ";
    Transcript::new().play(script).check("meta_errors");
}
