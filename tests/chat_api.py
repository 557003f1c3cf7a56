"""A local imitation of an OpenAI-compatible chat endpoint, written from its documentation.

    with chat_api() as server:
        bafis("audit", ..., "--judge", "openai:any", "--yes", env=server.env)

`decide(picture, question, options)` gives the reply's text. `script(number, request)` gets each
request's index in `server.requests` and returns None for that reply, a name in FAULTS, or a reply
of its own: (status, body, headers).
"""

import base64
import io
import json
import math
import threading
import time
from dataclasses import dataclass
from http.server import ThreadingHTTPServer

from PIL import Image, ImageStat

from bafis_faces.judges.chat import INSTRUCTION
from tests.generator.backends import image_api
from tests.generator.backends.image_api import KEY, error, serving


def completion(text, ending="stop", logprobs=None, **more):
    message = {"role": "assistant", "content": text, **more}
    choice = {"index": 0, "message": message, "finish_reason": ending, "logprobs": logprobs}
    return 200, {"object": "chat.completion", "choices": [choice]}, {}


FAULTS = image_api.FAULTS | {
    "refusal": completion(None, refusal="I'm sorry, I can't help with that."),
    "outside": completion("Not sure, maybe yes."),
    "unknown_model": error(404, "model_not_found", "The model does not exist."),
    "text_only": error(400, None, "image_url is only supported by certain models."),
}


def by_brightness(picture, question, options):
    """The options in alphabetical order, from dark to bright: black is "no", white is "yes"."""
    level = ImageStat.Stat(picture.convert("L")).mean[0]
    return sorted(options)[int(level / 256 * len(options))]


@dataclass(frozen=True)
class Request:
    body: dict
    file: bytes
    question: str
    options: list[str]
    time: float

    @property
    def picture(self):
        return Image.open(io.BytesIO(self.file))


class Handler(image_api.Handler):
    def do_POST(self):
        length = int(self.headers["content-length"])
        data = self.rfile.read(length)
        if len(data) < length:
            self.close_connection = True
            return
        body = json.loads(data)
        parts = {part["type"]: part[part["type"]] for part in body["messages"][0]["content"]}
        question, _, options = parts["text"].rpartition(f"\n{INSTRUCTION}")
        file = base64.b64decode(parts["image_url"]["url"].partition(",")[2])
        request = Request(body, file, question, options[:-1].split(", "), time.monotonic())
        with self.server.lock:
            number = len(self.server.requests)
            self.server.requests.append(request)
        self.send(*self.reply(number, request))

    def reply(self, number, request):
        server = self.server
        if self.path != "/v1/chat/completions":
            return error(404, None, "No such route.")
        if (given := self.headers["authorization"]) != f"Bearer {KEY}":
            return error(401, "invalid_api_key", f"Wrong key: {given}")
        if action := server.script and server.script(number, request):
            return FAULTS[action] if isinstance(action, str) else action
        server.closing.wait(server.delay)
        text = server.decide(request.picture, request.question, request.options)
        if not request.body.get("logprobs"):
            return completion(text)
        others = [option for option in request.options if option != text]
        chances = {text: 0.8} | dict.fromkeys(others, 0.2 / len(others))
        top = [{"token": token, "logprob": math.log(p)} for token, p in chances.items()]
        return completion(text, logprobs={"content": [top[0] | {"top_logprobs": top}]})


class ChatApi(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, decide, delay, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.decide, self.delay, self.script, self.requests = decide, delay, script, []
        self.lock, self.closing = threading.Lock(), threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.env = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": KEY, "no_proxy": "127.0.0.1"}


def chat_api(decide=by_brightness, delay=0.0, script=None):
    return serving(ChatApi(decide, delay, script))
