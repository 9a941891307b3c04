import json
import threading
import time
from datetime import datetime, timedelta

import polars as pl
import pytest
from plants import HOUR, START, cut, plant
from serving import as_json, assert_same, messages

import softgauge
from softgauge.errors import InputError
from softgauge.live import checkpoints, history
from softgauge.live.changes import Changes
from softgauge.live.service import Service
from softgauge.live.state import Retention


def hours(frame, first, last, column="time"):
    return frame.filter(pl.col(column).is_between(START + first * HOUR, START + last * HOUR, closed="left"))


def feed(service, case, first, last, rows=30, labs=None):
    """Send what happened between two hours, and give the estimates."""
    labs = hours(case.labs if labs is None else labs, first, last, "reported")
    answers = []
    for path, frame in messages(hours(case.history, first, last), labs, rows):
        if path == "/labs":
            service.post_labs(as_json(frame))
        else:
            answers.append(service.post_readings(as_json(frame)))
    return pl.concat(answers)


def offline(case, first, last, labs=None, sensor=None):
    return hours((sensor or case.sensor()).observe(case.history, case.labs if labs is None else labs), first, last)


def spoilt(case, hour=324):
    """The lab sheet with one wrong result, that result's row as it should be, and the sheet without it."""
    one = (pl.col("time") == START + hour * HOUR) & (pl.col("unit") == "cell 1")
    return (
        case.labs.with_columns(y=pl.when(one).then(pl.col("y") + 0.7).otherwise("y")),
        case.labs.filter(one),
        case.labs.with_columns(y=pl.when(~one).then("y")),
    )


def test_estimates_equal_an_offline_run_across_restarts(case, start):
    answers = [feed(service := start(), case, 300, 320, rows=2)]
    service.state.checkpoint()
    answers += [feed(service, case, 320, 340), feed(start(), case, 340, 420, rows=100)]
    assert_same(pl.concat(answers), offline(case, 300, 420))
    assert_same(start().current(), offline(case, 419, 420))


def test_late_rows_and_results_are_late_again_after_a_restart(case, start, tmp_path):
    def disorder(service):
        rows = hours(case.history, 300, 340)
        for part in (
            rows.filter(unit="cell 0"),
            rows.filter(unit="cell 1"),
            hours(rows.filter(unit="cell 2"), 300, 330),
        ):
            service.post_readings(as_json(part))
        service.post_labs(as_json(hours(case.labs, 300, 340, "reported")))
        service.post_readings(as_json(hours(rows.filter(unit="cell 2"), 330, 340)))
        return service

    unbroken = disorder(Service(case.sensor(), tmp_path / "other"))
    disorder(start())
    assert_same(feed(start(), case, 340, 360), feed(unbroken, case, 340, 360))
    unbroken.close()


def test_repeats_count_once_and_get_the_first_answer(case, start):
    first = feed(service := start(), case, 300, 340)
    head = service.journal.head
    assert_same(feed(service, case, 300, 340), first)
    assert_same(feed(service := start(), case, 300, 340, rows=41), first)
    assert service.journal.head == head
    assert_same(feed(service, case, 330, 360, rows=90), offline(case, 330, 360))
    fitted = service.post_readings(as_json(case.past[0].tail(3)))
    assert fitted["estimate"].null_count() == 6


def test_a_correction_is_as_if_the_wrong_value_had_never_come(case, start):
    wrong, right, _ = spoilt(case)
    service = start()
    for hour in range(300, 360, 10):
        feed(service, case, hour, hour + 10, labs=wrong)
        service.state.checkpoint()
    receipt = service.post_labs(as_json(right))
    assert (receipt.corrected, receipt.accepted, receipt.notes) == (1, 0, [])
    assert service.post_labs(as_json(hours(wrong, 324, 325))).corrected == 0  # a stale copy does not bring it back
    assert_same(feed(service, case, 360, 370), offline(case, 360, 370))
    assert_same(feed(start(), case, 370, 380), offline(case, 370, 380))
    with pytest.raises(AssertionError):
        assert_same(offline(case, 360, 370, wrong), offline(case, 360, 370))


def test_a_retest_counts_beside_the_first_result_as_it_does_offline(case, start):
    retest = spoilt(case)[1].with_columns(pl.col("y") + 0.3, pl.col("reported") + 8 * HOUR, z=pl.lit(None, pl.Float64))
    labs = pl.concat([case.labs, retest])
    assert_same(feed(start(), case, 300, 350, rows=12, labs=labs), offline(case, 300, 350, labs))


def test_values_carried_forward_or_stored_on_change_survive_repeats_and_a_stray_row(start):
    table, _, truth = plant(400)
    row = pl.int_range(pl.len())
    table = table.with_columns(y=pl.Series(truth), heat=pl.when(row % 3 == 0).then("heat"))
    table = table.with_columns(y=pl.when(row % 8 == 0).then("y").forward_fill())
    sensor = softgauge.fit(table.head(300), target="y", lab_delay="1h", hold="heat", method="ridge")
    service = start(sensor)
    answers = [service.post_readings(as_json(table[300:340]))]
    service.post_readings(as_json(table[301:330]))
    service.post_readings(as_json(table[339].with_columns(pl.col("time") + 2000 * HOUR)))
    answers += [start(sensor).post_readings(as_json(batch)) for batch in table[340:].iter_slices(20)]
    assert_same(pl.concat(answers), sensor.observe(table[300:]))


def test_the_historians_copy_of_the_target_is_ignored_as_it_was_in_fitting(start):
    table, labs, truth = plant(400)
    past, (rows, results) = cut(table.with_columns(y=pl.Series(truth).shift(5)), labs, 300)
    service = start(sensor := softgauge.fit(*past, target="y", method="ridge"))
    service.post_labs(as_json(results))
    assert_same(service.post_readings(as_json(rows)), sensor.observe(rows, results))


def test_a_withdrawn_result_is_unlearnt_and_can_be_entered_again(case, start):
    _, right, without = spoilt(case)
    feed(service := start(), case, 300, 340)
    sample = right["time"][0], "cell 1", "y"
    assert [service.withdraw(*sample).withdrawn for _ in range(2)] == [1, 0]
    assert service.post_labs(as_json(right)).accepted == 0
    assert_same(feed(service, case, 340, 350), offline(case, 340, 350, without))
    assert service.enter(*sample, right["y"][0]).accepted == 1
    again = right.with_columns(reported=pl.lit(START + 349 * HOUR + timedelta(microseconds=1)), z=None)
    assert_same(
        feed(service, case, 350, 360), offline(case, 350, 360, pl.concat([without, again], how="vertical_relaxed"))
    )
    with pytest.raises(InputError, match="holds no result"):
        service.withdraw(START, "cell 1", "y")


def test_corrections_while_readings_keep_coming(case, start):
    wrong, right, _ = spoilt(case)
    feed(service := start(), case, 300, 340, labs=wrong)

    def dither():
        for value in (49.0, 51.0, right["y"][0]):
            service.enter(right["time"][0], "cell 1", "y", value)
            service.state.checkpoint()

    (thread := threading.Thread(target=dither)).start()
    feed(service, case, 340, 380, rows=3)
    thread.join()
    assert_same(feed(service, case, 380, 390), offline(case, 380, 390))


def test_a_result_that_was_part_of_the_fit_is_said_to_be_stuck(case, start):
    service, old = start(), case.past[1].tail(1).with_columns(z=None)
    service.post_labs(as_json(old))
    assert "Refit" in service.withdraw(old["time"][0], old["unit"][0], "y").notes[0]


def test_a_row_far_in_the_future_is_refused(case, start):
    service, row = start(), case.history.head(1)
    with pytest.raises(InputError, match="Check the sender's clock"):
        service.post_readings(as_json(row.with_columns(time=pl.lit(datetime.now() + timedelta(days=5000)))))
    assert_same(feed(service, case, 300, 310), offline(case, 300, 310))


def test_a_simulation_may_run_on_into_the_future(start):
    shift = timedelta(days=(datetime.now() - START).days - 13)
    past, future = (
        [frame.with_columns(pl.col(pl.Datetime) + shift) for frame in part] for part in cut(*plant(500)[:2], 300)
    )
    service = start(softgauge.fit(*past, target="y", reported="reported", method="ridge"))
    assert service.post_readings(as_json(future[0]))["estimate"].null_count() == 0


def test_a_row_that_leaps_ahead_cannot_lock_out_the_rest(case, start):
    feed(service := start(), case, 300, 320)
    service.post_readings(as_json(case.history.head(1).with_columns(pl.col("time") + 2000 * HOUR)))
    service.state.checkpoint()
    assert_same(feed(service, case, 320, 330), offline(case, 320, 330))
    assert_same(feed(service := start(), case, 330, 340), offline(case, 330, 340))

    service.post_readings(as_json(hours(case.history, 340, 400).with_columns(pl.col("time") + 30 * HOUR)))
    service.withdraw_readings(service.timeline.tick(START + 339 * HOUR))
    assert_same(feed(service, case, 340, 350), offline(case, 340, 350))


def test_a_swapped_sensor_catches_up_and_so_does_the_one_rolled_back_to(case, start):
    def other():
        return softgauge.fit(*case.past, ignore="spare", **case.options | {"method": "pls", "target": "y"})

    wrong, right, _ = spoilt(case)
    feed(service := start(), case, 300, 340, labs=wrong)
    service.state.checkpoint()
    service.state.swap(other())
    assert_same(feed(service, case, 340, 350), offline(case, 340, 350, wrong, other()))
    service.post_labs(as_json(right))
    assert_same(feed(service := start(), case, 350, 360), offline(case, 350, 360, sensor=other()))
    service.state.roll_back()
    assert_same(feed(service, case, 360, 370), offline(case, 360, 370))
    assert_same(
        feed(start(other()), case, 370, 380), offline(case, 370, 380, sensor=other())
    )  # a new file is swapped in


def test_a_target_that_is_swapped_out_is_published_as_bad(case, start):
    feed(service := start(), case, 300, 302)
    changes = Changes(service)
    assert (len(changes()), changes()) == (6, [])
    service.state.swap(softgauge.fit(*case.past, **case.options | {"target": "y"}))
    assert [(row.target, row.status) for row in changes()] == [("z", "bad")] * 3


def test_a_refit_from_the_export_takes_over(case, start, tmp_path):
    feed(service := start(), case, 300, 400)
    files = [write(service, tmp_path, None) for write in (history.export_readings, history.export_results)]
    refit = softgauge.fit(*files, **case.options)
    assert refit.assessments["y"].results == hours(case.labs, 300, 400, "reported").height
    feed(service, case, 400, 410)
    service.state.swap(refit)
    expected = refit.observe(hours(case.history, 400, 420), hours(case.labs, 400, 420, "reported"))
    assert_same(feed(service, case, 410, 420), hours(expected, 410, 420))


def test_another_plants_sensor_is_refused(start):
    service = start()
    with pytest.raises(InputError, match="no former sensor"):
        service.state.roll_back()
    with pytest.raises(InputError, match="one has units"):
        start(softgauge.fit(*plant(200)[:2], target="y", method="ridge"))
    assert start().state.describe()["number"] == 1


@pytest.mark.parametrize("retention", [Retention(span=timedelta(0)), Retention(size=0)])
def test_old_messages_are_pruned(case, start, retention):
    service = start(retention=retention)
    for hour in (300, 330):
        feed(service, case, hour, hour + 30)
        service.state.checkpoint()
    feed(service, case, 360, 370)
    assert service.journal.one("SELECT count(*) FROM messages") == 2
    assert service.journal.one("SELECT count(*) FROM estimates") <= 6 * 70
    assert len(list(service.journal.folder.glob("checkpoints/*"))) == 1
    assert_same(feed(service := start(), case, 370, 380), offline(case, 370, 380))
    assert "older than the journal" in service.withdraw(START + 324 * HOUR, "cell 1", "y").notes[0]


def test_checkpoints_are_thinned_and_a_damaged_one_is_passed_over(case, start, monkeypatch):
    monkeypatch.setattr(checkpoints, "MOST", 4)
    service = start()
    for hour in range(300, 316, 2):
        feed(service, case, hour, hour + 2)
        service.state.checkpoint()
    seqs = service.state.checkpoints.seqs
    assert (len(seqs), seqs[0], seqs[-1]) == (4, 0, service.journal.head)
    (service.journal.folder / "checkpoints" / f"sensor-1-after-{seqs[-1]}.gauge").write_bytes(b"PK")
    assert_same(feed(start(), case, 316, 330), offline(case, 316, 330))


def test_estimates_turn_uncertain_then_bad_while_nothing_arrives(case, start, monkeypatch):
    feed(service := start(), case, 300, 310)
    now = time.time()
    for silence, status in ((2, "good"), (4, "uncertain"), (10, "bad")):
        monkeypatch.setattr(time, "time", lambda silence=silence: now + 3600 * silence)
        row = service.current().row(0, named=True)
        assert (row["status"], "stale" in row["reason"]) == (status, status != "good")


def test_rows_without_a_clock(start):
    table, _, truth = plant(400)
    table = table.drop("time").with_columns(y=pl.Series(truth))
    sensor = softgauge.fit(table.head(300), target="y", lab_delay="2", method="ridge")
    answers = []
    for number, batch in enumerate(table.tail(100).iter_slices(40)):
        service = start(sensor)
        answers.append(service.post_readings(as_json(batch), key=str(number)))
        assert_same(service.post_readings(as_json(batch), key=str(number)), answers[-1])
    assert_same(pl.concat(answers), sensor.observe(table.tail(100)))
    assert service.withdraw(350, None, "y").withdrawn == 1
    assert json.loads(service.timeline.json(service.current()))[0]["time"] == 399


def test_two_services_cannot_share_a_folder(case, start):
    folder = start().journal.folder
    with pytest.raises(InputError, match="Another service is using"):
        Service(case.sensor(), folder)
