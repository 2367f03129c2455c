"""Encodes test videos in a child, since av and cv2 clash in one process on macOS."""

import json
import subprocess
import sys
from fractions import Fraction

import numpy as np


def save_video(path, frames, **options):
    """`frames` are RGB (N, H, W, 3), or else 4:4:4 planes (N, 3, H, W) in the given `pix_fmt`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(array := path.with_suffix(".npy"), frames)
    subprocess.run([sys.executable, __file__, path, array, json.dumps(options)], check=True)
    return path


def encode_pair(path, frames):
    """Each half of the frames as a stream of its own, as in an .insv file."""
    import av

    with av.open(path, "w", format="mp4") as container:
        streams = [container.add_stream("libx264", rate=30, options={"crf": "8", "preset": "ultrafast"}) for _ in "ab"]
        for stream in streams:
            stream.height = stream.width = frames.shape[1]
        for pixels in frames:
            for stream, half in zip(streams, np.hsplit(pixels, 2), strict=True):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(half), "rgb24")))
        for stream in streams:
            container.mux(stream.encode())


def encode(path, frames, codec="libx264", pix_fmt="yuv420p", turn=0, mirror=False, aspect=1, **colour):
    import av

    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=30, options={"crf": "8", "preset": "ultrafast"})
        stream.height, stream.width = frames.shape[1:3] if frames.shape[3] == 3 else frames.shape[2:]
        stream.pix_fmt = pix_fmt
        stream.set_display_rotation(turn, hflip=mirror)
        for name, value in {"sample_aspect_ratio": Fraction(aspect), **colour}.items():
            setattr(stream.codec_context, name, value)
        for pixels in frames:
            if frames.shape[3] == 3:
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            else:
                frame = av.VideoFrame(stream.width, stream.height, pix_fmt)
                for plane, values in zip(frame.planes, pixels, strict=True):
                    plane.update(np.ascontiguousarray(values))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


if __name__ == "__main__":
    (encode_pair if sys.argv[1].endswith(".insv") else encode)(
        sys.argv[1], np.load(sys.argv[2]), **json.loads(sys.argv[3])
    )
