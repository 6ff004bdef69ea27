"""The spectra behind a graphic symptom, from the latest stored recording."""

import io
from dataclasses import replace
from functools import lru_cache

from flask import Response

from ontodbn.errors import NotFoundError
from ontodbn.kb import KnowledgeBase
from ontodbn.service.watching import Watch
from ontodbn.signals.detectors import Detector
from ontodbn.signals.plots import plot
from ontodbn.signals.waveforms import Waveform
from ontodbn.web.context import service
from ontodbn.web.pages.views import pages


def recorded_at(detector: Detector) -> int | None:
    """The time of the latest recording that it reads, in nanoseconds, unless that is no longer kept."""
    if not detector.judge or not (waveforms := [m for m in detector.measurements if isinstance(m, Waveform)]):
        return None
    with (kb := service().kb).database.reading() as connection:
        query = "SELECT max(time) FROM recording WHERE series = ?"
        times = (
            connection.execute(query, [each.number]).fetchone()[0] for each in kb.readings.find(waveforms).values()
        )
        return max(filter(None, times), default=None)


@pages.get("/spectra/<path:name>.png")
def spectrum(name: str) -> Response:
    """By the detector's name. Pages put the version and the time in the address, so browsers may keep it."""
    model = service().model.compiled
    if not (detector := model.detector_named.get(name)) or not (time := recorded_at(detector)):
        raise NotFoundError(f"No recording is stored for a detector {name!r}; upload one on the data page.")
    image = _draw(service().kb, model.version, name, time)
    return Response(image, mimetype="image/png", headers={"Cache-Control": "private, max-age=3600"})


@lru_cache(64)
def _draw(kb: KnowledgeBase, version: str, name: str, time: int) -> bytes:
    """By names, so that the cache keeps no old model in memory."""
    detector = (model := kb.versions.compiled(version)).detector_named[name]
    part = model.around([detector.variable])
    own = [replace(each, copies=[detector]) for each in part.declarations if detector in each.copies]
    watch = Watch(replace(part, declarations=own), kb.readings)
    with kb.database.reading() as connection:
        monitor = watch.monitor()
        found = kb.readings.find(detector.measurements)
        for piece, repairs in watch.pieces(connection, found, time, time, warm_up=True):
            monitor.heed(repairs, int(piece.clock("")[0]))
            sensing = monitor.sense(piece)
        graphs = sensing.graphs(detector, piece.count - 1)
    title = part.elements[part.network.index[detector.variable]].label
    figure = plot(title if graphs else f"{title}: the latest recording cannot be judged", graphs)
    figure.savefig(image := io.BytesIO(), format="png", dpi=110)
    return image.getvalue()
