//! `Net`'s contract, held against the real network and the virtual one alike. What the simulator
//! finds, or fails to find, means something only as far as the two agree.
#![allow(clippy::disallowed_types, reason = "half of these tests are of real sockets")]

mod behaviours;
mod networks;

macro_rules! on_both_networks {
    ($($behaviour:ident,)*) => {
        mod real {
            $(#[test] fn $behaviour() { crate::behaviours::$behaviour(crate::networks::real()) })*
        }
        mod simulated {
            $(#[test] fn $behaviour() { crate::behaviours::$behaviour(crate::networks::simulated()) })*
        }
    };
}

on_both_networks! {
    a_listener_is_reported_until_all_are_accepted,
    an_unwatched_listener_keeps_its_connections,
    input_is_reported_until_all_is_read,
    only_what_is_watched_is_reported,
    parts_are_written_in_order,
    a_full_socket_blocks_and_loses_nothing,
    a_peer_that_has_finished_can_still_be_answered,
    reading_goes_on_after_we_have_finished,
    a_reset_leaves_earlier_input_readable,
    writing_to_a_closed_peer_comes_to_fail,
    closing_delivers_what_was_written,
    closing_with_input_unread_resets,
    a_reused_id_inherits_nothing,
    no_ready_socket_is_starved,
    a_server_answers_a_pipeline_up_to_its_quit,
}
