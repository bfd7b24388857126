//! Dates in a local time zone that has summer time.

use serde_json::{Value, json};

use crate::support::Folder;

/// `local(text)` is a date in the local zone.
fn eval(zone: &str, script: &str) -> Value {
    let script = format!("FUNC local(text) => DATE(text, '2006-01-02 15:04 MST')\n{script}");
    Folder::new().lab_with(&[("TZ", zone)], &["eval", "-e", &script]).json()
}

#[test]
fn dates_made_from_now_take_the_offset_of_their_own_season() {
    for (zone, offsets) in [
        ("Europe/Berlin", ["+01:00 CET", "+02:00 CEST"]),
        ("Australia/Sydney", ["+10:00 AEST", "+11:00 AEDT"]),
        ("EST5EDT,M3.2.0,M11.1.0", ["-04:00 EDT", "-05:00 EST"]),
    ] {
        for later in [
            "DATE_ADD(NOW(), n * 30, 'day')",
            "DATE_SUBTRACT(NOW(), n, 'month')",
            "DATE_ADD(NOW(), n * 720, 'hour')",
            "NOW() + n * 720h",
        ] {
            let names =
                format!("FOR n IN 0..12 RETURN DISTINCT DATE_FORMAT({later}, 'Z07:00 MST')");
            assert_eq!(eval(zone, &format!("RETURN SORTED(({names}))")), json!(offsets), "{later}");
        }
    }
}

#[test]
fn days_keep_the_time_of_day_and_hours_keep_their_length() {
    // In 2026, Berlin's clocks skip 02:00 to 03:00 on 29 March, and repeat that hour on 25 October.
    for (expression, expected) in [
        ("DATE_ADD(local('2026-01-15 12:00 CET'), 120, 'day')", "2026-05-15T12:00:00+02:00"),
        ("DATE_ADD(local('2026-01-15 12:00 CET'), 20, 'week')", "2026-06-04T12:00:00+02:00"),
        ("DATE_SUBTRACT(local('2026-07-01 00:30 CEST'), 6, 'month')", "2026-01-01T00:30:00+01:00"),
        ("DATE_ADD(local('2025-03-29 12:00 CET'), 1, 'year')", "2026-03-29T12:00:00+02:00"),
        ("DATE_ADD(local('2026-03-28 12:00 CET'), 24, 'hour')", "2026-03-29T13:00:00+02:00"),
        ("local('2026-03-28 12:00 CET') + 24h", "2026-03-29T13:00:00+02:00"),
        ("DATE_ADD(local('2026-03-28 02:30 CET'), 1, 'day')", "2026-03-29T03:30:00+02:00"),
        ("DATE_SUBTRACT(local('2026-03-30 02:30 CEST'), 1, 'day')", "2026-03-29T03:30:00+02:00"),
        ("DATE_ADD(local('2026-10-24 02:30 CEST'), 1, 'day')", "2026-10-25T02:30:00+02:00"),
        ("DATE_ADD(local('2026-10-25 02:30 CET'), 0, 'day')", "2026-10-25T02:30:00+01:00"),
        ("local('2026-07-01 12:00 CET')", "2026-07-01T13:00:00+02:00"),
        ("local('9999-12-31 23:00 CET')", "9999-12-31T23:00:00+01:00"),
        ("TO_STRING(local('2026-07-01 12:00 CEST'))", "2026-07-01 12:00:00 +0200 CEST"),
        // An offset or UTC names no place, so it has no summer.
        ("DATE_ADD(DATE('2026-01-15T12:00:00+01:00'), 120, 'day')", "2026-05-15T12:00:00+01:00"),
        ("DATE_ADD(local('2026-01-15 12:00 GMT'), 120, 'day')", "2026-05-15T12:00:00Z"),
    ] {
        assert_eq!(
            eval("Europe/Berlin", &format!("RETURN {expression}")),
            expected,
            "{expression}"
        );
    }
}
