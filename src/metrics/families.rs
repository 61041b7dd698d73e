//! The metrics, and the figure of `stats` behind each. Those that memcached_exporter has go by its
//! names, so that its dashboards work.

use Source::{Figure, Label, One, Remainder};

pub(super) enum Source {
    One,
    /// 1, with a figure as the value of a label.
    Label(&'static str),
    Figure(&'static str),
    /// A figure, less some others.
    Remainder(&'static str, &'static [&'static str]),
}

/// A name, its help, and the labels and source of each sample. Counters end in `_total`.
type Family = (&'static str, &'static str, &'static [(&'static str, Source)]);

const SLAB: &str = r#"{slab="1"}"#;

#[rustfmt::skip]
pub(super) const FAMILIES: &[Family] = &[
    ("memcached_up", "1 while the server answers.", &[("", One)]),
    ("memcached_version", "The protocol level.", &[("version", Label("version"))]),
    ("memcached_uptime_seconds", "Time since the start.", &[("", Figure("uptime"))]),
    ("memcached_time_seconds", "The wall clock.", &[("", Figure("time"))]),
    ("memcached_process_user_cpu_seconds_total", "User time.", &[("", Figure("rusage_user"))]),
    ("memcached_process_system_cpu_seconds_total", "Kernel time.", &[("", Figure("rusage_system"))]),
    ("memcached_read_bytes_total", "Bytes from clients.", &[("", Figure("bytes_read"))]),
    ("memcached_written_bytes_total", "Bytes to clients.", &[("", Figure("bytes_written"))]),
    ("memcached_current_connections", "Open connections.", &[("", Figure("curr_connections"))]),
    ("memcached_max_connections", "The limit, -c.", &[("", Figure("max_connections"))]),
    ("memcached_connections_total", "Connections let in.", &[("", Figure("total_connections"))]),
    ("memcached_connections_rejected_total", "Connections past -c.", &[("", Figure("rejected_connections"))]),
    ("memcached_connections_yielded_total", "Pauses to let others go.", &[("", Figure("conn_yields"))]),
    ("memcached_connections_listener_disabled_total", "Failures to accept.", &[("", Figure("listen_disabled_num"))]),
    ("memcached_accepting_connections", "1 while accepting works.", &[("", Figure("accepting_conns"))]),
    ("memcached_current_bytes", "Memory that items take.", &[("", Figure("bytes"))]),
    ("memcached_limit_bytes", "The limit, -m.", &[("", Figure("limit_maxbytes"))]),
    ("memcached_malloced_bytes", "Memory in segments.", &[("", Figure("total_malloced"))]),
    ("memcached_current_items", "Items held.", &[("", Figure("curr_items"))]),
    ("memcached_items_total", "Items stored.", &[("", Figure("total_items"))]),
    ("memcached_items_evicted_total", "Live items removed for room.", &[("", Figure("evictions"))]),
    ("memcached_items_reclaimed_total", "Expired items removed.", &[("", Figure("reclaimed"))]),
    ("memcached_item_too_large_total", "Stores over -I.", &[("", Figure("store_too_large"))]),
    ("memcached_item_no_memory_total", "Stores refused for room.", &[("", Figure("store_no_memory"))]),
    ("memcached_commands_total", "Requests, by outcome.", &[
        (r#"{command="get",status="hit"}"#, Figure("get_hits")),
        (r#"{command="get",status="miss"}"#, Figure("get_misses")),
        (r#"{command="delete",status="hit"}"#, Figure("delete_hits")),
        (r#"{command="delete",status="miss"}"#, Figure("delete_misses")),
        (r#"{command="incr",status="hit"}"#, Figure("incr_hits")),
        (r#"{command="incr",status="miss"}"#, Figure("incr_misses")),
        (r#"{command="decr",status="hit"}"#, Figure("decr_hits")),
        (r#"{command="decr",status="miss"}"#, Figure("decr_misses")),
        (r#"{command="cas",status="hit"}"#, Figure("cas_hits")),
        (r#"{command="cas",status="miss"}"#, Figure("cas_misses")),
        (r#"{command="cas",status="badval"}"#, Figure("cas_badval")),
        (r#"{command="touch",status="hit"}"#, Figure("touch_hits")),
        (r#"{command="touch",status="miss"}"#, Figure("touch_misses")),
        (r#"{command="flush",status="hit"}"#, Figure("cmd_flush")),
        (r#"{command="set",status="hit"}"#, Remainder("cmd_set", &["cas_hits", "cas_misses", "cas_badval"])),
    ]),
    ("memcached_slab_current_items", "Items held.", &[(SLAB, Figure("items:1:number"))]),
    ("memcached_slab_current_pages", "Segments in use.", &[(SLAB, Figure("1:total_pages"))]),
    ("memcached_slab_mem_requested_bytes", "Memory that items take.", &[(SLAB, Figure("items:1:mem_requested"))]),
    ("memcached_slab_items_age_seconds", "How long the next victim has gone unused.", &[(SLAB, Figure("items:1:age"))]),
    ("memcached_slab_items_evicted_total", "Live items removed for room.", &[(SLAB, Figure("items:1:evicted"))]),
    ("memcached_slab_items_evicted_nonzero_total", "Victims that had a deadline.", &[(SLAB, Figure("items:1:evicted_nonzero"))]),
    ("memcached_slab_items_evicted_unfetched_total", "Victims that nobody read.", &[(SLAB, Figure("items:1:evicted_unfetched"))]),
    ("memcached_slab_items_expired_unfetched_total", "Expired items that nobody read.", &[(SLAB, Figure("items:1:expired_unfetched"))]),
    ("memcached_slab_items_reclaimed_total", "Expired items removed.", &[(SLAB, Figure("items:1:reclaimed"))]),
    ("memcached_slab_items_outofmemory_total", "Stores refused for room.", &[(SLAB, Figure("items:1:outofmemory"))]),

    ("lapsed_build_info", "The release.", &[("version", Label("lapsed_version"))]),
    ("lapsed_get_misses_total", "Misses, by the cause that explain gives.", &[
        (r#"{cause="expired"}"#, Figure("get_misses_expired")),
        (r#"{cause="dead_on_arrival"}"#, Figure("get_misses_dead_on_arrival")),
        (r#"{cause="evicted"}"#, Figure("get_misses_evicted")),
        (r#"{cause="deleted"}"#, Figure("get_misses_deleted")),
        (r#"{cause="flushed"}"#, Figure("get_misses_flushed")),
        (r#"{cause="refused"}"#, Figure("get_misses_refused")),
        (r#"{cause="unknown"}"#, Figure("get_misses_unknown")),
    ]),
    ("lapsed_dead_on_arrival_total", "Exptimes that were past dates.", &[("", Figure("dead_on_arrival"))]),
    ("lapsed_sticky_items", "Sticky items held.", &[("", Figure("sticky_items"))]),
    ("lapsed_sticky_bytes", "Memory that sticky items take.", &[("", Figure("sticky_bytes"))]),
    ("lapsed_sticky_limit_bytes", "The limit, -g.", &[("", Figure("sticky_limit"))]),
    ("lapsed_buffer_bytes", "Memory that connections hold.", &[("", Figure("buffer_bytes"))]),
    ("lapsed_buffer_waits_total", "Transfers that waited for memory.", &[("", Figure("buffer_waits"))]),
    ("lapsed_login_failures_total", "Logins turned down.", &[("", Figure("auth_errors"))]),
    ("lapsed_connections_dropped_total", "Connections that the server closed.", &[
        (r#"{reason="idle"}"#, Figure("idle_kicks")),
        (r#"{reason="stalled"}"#, Figure("stalled_kicks")),
        (r#"{reason="buffers"}"#, Figure("buffer_kicks")),
    ]),
];
