"""The child process behind `frames`. It must never import cv2, and it holds one frame at a time."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from PIL import Image

from tondo.child import Message, serve
from tondo.formats.files import read_json, whole_file, write_json
from tondo.formats.video.colour import frame_to_srgb
from tondo.progress import Event, Progress, silent
from tondo.scene.keyframes import FEWEST_FRAMES, MOST_FRAMES, Odometer, choose_frames, sharpness

_STAGE = "photos"
_JUDGED_SIDE = 960  # large enough to show the blur that matters, small enough to average noise away
_TYPICAL_FRAMES_PER_SECOND = 3
_UNREADABLE = "it is not a video, or it is damaged or cut short"
_EXPORT = ". If Insta360 Studio opens it, export it from there as a 360° MP4 without stabilisation"

# By the signs of the display matrix's a, b, c and d.
_TURNS = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
}


class _Video:
    """`rank` chooses among a file's streams, the largest first."""

    def __init__(self, path: Path, progress: Progress, rank: int = 0) -> None:
        self.path, self.progress, self.rank = path, progress, rank
        with self._open() as container:
            stream = self._stream(container)
            sizes = [(own.width, own.height) for own in _moving(container)]
            self.holds_two_lenses = sizes[:2] == 2 * [(stream.height, stream.height)]
            self.seconds = (container.duration or 0) / av.time_base
            self.length = stream.frames or round(self.seconds * (stream.average_rate or 30))
            aspect = float(stream.sample_aspect_ratio or 1)
            self.pixel_aspect = aspect if 1 / 4 <= aspect <= 4 else 1.0  # only a damaged tag squeezes more
            self.megapixels = stream.width * stream.height / 1e6

    def frames(self, doing: str) -> Iterator[tuple[int, av.VideoFrame]]:
        """Every frame that decodes, numbered."""
        with self._open() as container:
            stream = self._stream(container)
            stream.thread_type = "AUTO"
            for index, frame in enumerate(_decode(container.demux(stream))):
                if index % 10 == 0:
                    self.progress(Event(_STAGE, doing, min(1, index / max(1, self.length))))
                yield index, frame

    def times(self) -> list[float]:
        """When each frame is shown, in seconds after the first. Phones vary their rate."""
        with self._open() as container:
            stream = self._stream(container)
            ticks = sorted(p.pts for p in container.demux(stream) if p.pts is not None and not p.is_discard)
            return [float((tick - ticks[0]) * (stream.time_base or 0)) for tick in ticks]

    def _open(self) -> av.container.InputContainer:
        # Playlists can name other files and addresses, and a video is only ever one local file.
        options = {"protocol_whitelist": "file", "format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,mxf,flv,ogg"}
        return av.open(str(self.path.resolve()), container_options=options, metadata_errors="replace")

    def _stream(self, container: av.container.InputContainer) -> av.VideoStream:
        if not (moving := _moving(container)):
            raise av.InvalidDataError(0, "no video stream")
        return moving[self.rank]


def _moving(container: av.container.InputContainer) -> list[av.VideoStream]:
    streams = [stream for stream in container.streams.video if stream.codec_context]
    moving = [stream for stream in streams if not stream.disposition & av.stream.Disposition.attached_pic]
    return sorted(moving, key=lambda stream: -stream.width * stream.height)


def _decode(packets: "Iterator[av.Packet[av.VideoStream]]") -> Iterator[av.VideoFrame]:
    """A damaged stretch or a missing end costs only its own frames."""
    with suppress(av.InvalidDataError, av.EOFError):
        for packet in packets:
            with suppress(av.InvalidDataError):
                yield from packet.decode()


def _choose(video: _Video) -> list[int]:
    odometer, travel, sharp = Odometer(), [], []
    size = None
    for _, frame in video.frames("Looking for sharp frames"):
        scale = min(1, _JUDGED_SIDE / max(frame.width, frame.height))
        size = size or (max(1, round(frame.width * scale)), max(1, round(frame.height * scale)))
        grey = frame.reformat(*size, "gray", interpolation="AREA").to_ndarray().astype(np.uint8)
        travel.append(odometer.advance(grey))
        sharp.append(0.0 if frame.is_corrupt else sharpness(grey))
    if 0 < len(sharp) < 0.9 * video.length:
        notice = f"Only {len(sharp)} of the {video.length} frames of {video.path.name} could be read."
        video.progress(Event(_STAGE, notice))
    return choose_frames(np.array(travel), np.array(sharp)) if sharp else []


def _as_displayed(frame: av.VideoFrame, pixel_aspect: float) -> Image.Image:
    pixels = frame_to_srgb(frame)
    image = Image.fromarray(pixels[::2] if frame.interlaced_frame else pixels)  # the two fields differ in time
    size = round(frame.width * max(pixel_aspect, 1)), round(frame.height / min(pixel_aspect, 1))
    image = image.resize(size, Image.Resampling.LANCZOS)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        abcd = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]
        a, b, c, d = np.rint(abcd / max(1, np.abs(abcd).max())).astype(int).tolist()
        if (a, b, c, d) in _TURNS:
            return image.transpose(_TURNS[a, b, c, d])
    return image


def _extract(video: _Video, back: _Video | None, folder: Path) -> Message:
    """The frames of a 360° camera's `back` lens are set beside those of its front one."""
    record = folder / "chosen.json"
    if not record.exists():
        write_json(record, _choose(video))
    names = {index: f"frame_{index:06d}.jpg" for index in read_json(record)}
    if missing := {index for index, name in names.items() if not (folder / name).exists()}:
        for lenses in zip(*(own.frames("Saving sharp frames") for own in (video, back) if own), strict=False):
            if (index := lenses[0][0]) in missing:
                pixels = np.hstack([np.asarray(_as_displayed(frame, video.pixel_aspect)) for _, frame in lenses])
                with whole_file(folder / names[index]) as partial:
                    Image.fromarray(pixels).save(partial, "JPEG", quality=97, subsampling=0)
    saved = [name for name in names.values() if (folder / name).exists()]  # one lens's stream may end early
    return {"frames": saved} if saved else {"unreadable": _UNREADABLE}


def _answer(request: Message, progress: Progress) -> Message:
    try:
        video = _Video(Path(request["video"]), progress)
        if "times" in request:
            return {"times": video.times()}
        if "folder" in request:
            back = _Video(video.path, silent, rank=1) if video.holds_two_lenses else None
            back = _Video(Path(request["back"]), silent) if request["back"] else back
            if back and back.megapixels != video.megapixels:
                return {"unreadable": f"{back.path.name}, from its other lens, has another size"}
            return _extract(video, back, Path(request["folder"]))
    except av.FFmpegError:
        return {"unreadable": _UNREADABLE + _EXPORT * request["video"].lower().endswith(".insv")}
    typical = min(MOST_FRAMES, max(FEWEST_FRAMES, round(video.seconds * _TYPICAL_FRAMES_PER_SECOND)))
    return {"count": min(typical, video.length or typical), "megapixels": video.megapixels}


if __name__ == "__main__":
    serve(_answer)
