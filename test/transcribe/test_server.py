"""A real server process on loopback, called by OpenAI's own client."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import openai
import psutil
import pytest
from bench_serve import running_server
from fastapi.testclient import TestClient
from openai.types.audio import TranscriptionDiarized, TranscriptionVerbose

from espnet_avsr import Recognizer
from espnet_avsr.transcribe.server.app import ServerSettings, create_app

KEY = "test-key"
ROUTE = "/v1/audio/transcriptions"
FILE_PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n'
HEADERS = {"Authorization": f"Bearer {KEY}", "Content-Type": "multipart/form-data; boundary=b"}


@pytest.fixture(scope="module")
def server(narrow_release, tmp_path_factory):
    options = ["--model", narrow_release, "--max_upload_mb", 2, "--max_requests", 3]
    with running_server(options, tmp_path_factory.mktemp("server"), key=KEY) as running:
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=f"http://127.0.0.1:{server.port}/v1", api_key=KEY, max_retries=0) as client:
        yield client
    wait_for_requests(server, 0)
    assert not server.uploads_on_disk()


@pytest.fixture(scope="module")
def video(data):
    return data / "awkward/reference.mp4"


@pytest.fixture(scope="module")
def expected(narrow_release, video):
    return Recognizer.load(narrow_release).transcribe(video)


def transcribe(client, file, **fields):
    return client.audio.transcriptions.create(model="whisper-1", file=file, **fields)


def connect(server):
    return closing(HTTPConnection("127.0.0.1", server.port, timeout=60))


def start_upload(connection, stated_bytes):
    connection.request("POST", ROUTE, FILE_PART, HEADERS | {"Content-Length": str(stated_bytes)})


def wait_for_requests(server, count):
    for _ in range(600):
        with connect(server) as connection:
            connection.request("GET", "/health")
            if json.load(connection.getresponse())["requests"] == count:
                return
        time.sleep(0.1)
    pytest.fail(f"the server never came to {count} requests")


def test_each_format_has_what_the_python_api_gives(client, video, expected):
    assert transcribe(client, video, language="kk", temperature=0).text == expected.text != ""
    assert transcribe(client, video, response_format="text") == f"{expected.text}\n"
    for name in ("srt", "vtt"):
        assert transcribe(client, video, response_format=name) == expected.render(name)
    verbose = transcribe(client, video, response_format="verbose_json", timestamp_granularities=["word", "segment"])
    TranscriptionVerbose.model_validate(verbose.model_dump())  # the client itself lets missing fields pass
    assert [(w.word, w.start, w.end) for w in verbose.words] == [(w.text, w.start, w.end) for w in expected.words]
    assert (verbose.language, verbose.duration, verbose.segments[0].text) == (
        "kazakh",
        expected.duration,
        expected.text,
    )
    assert len(client.models.list().data) == 1


def test_speakers(client, video, expected):
    diarized = transcribe(client, video, response_format="diarized_json")
    TranscriptionDiarized.model_validate(diarized.model_dump())
    assert [(segment.speaker, segment.text) for segment in diarized.segments] == [("S1", expected.text)]


def test_with_lang_auto_the_response_names_the_language_that_was_found(data):
    recognizer = Recognizer.load("openai/whisper-tiny", lang="auto", digits=True)
    caller = TestClient(create_app(recognizer, ServerSettings("model", None, 1, 1, "auto")), "http://localhost")
    sound = (data / "librispeech/260/123440/260-123440-0000.flac").read_bytes()
    response = caller.post(ROUTE, files={"file": sound}, data={"language": "en", "response_format": "verbose_json"})
    assert response.json()["language"] == "english"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"response_format": "docx"}, "response_format must be one of"),
        ({"language": "fr"}, "writes kk"),
        ({"timestamp_granularities": ["word"]}, "need response_format verbose_json"),
        ({"timestamp_granularities": ["letter"]}, "only word and segment"),
        ({"stream": True}, "does not stream"),
    ],
)
def test_a_wrong_field_is_named(client, video, fields, message):
    with pytest.raises(openai.BadRequestError, match=message):
        transcribe(client, video, **fields)


def test_good_and_bad_files_at_once_each_get_their_own_answer(client, video, expected, data):
    def answer(file):
        try:
            return transcribe(client, file).text
        except openai.BadRequestError as error:
            return error.body["message"].split()[0]

    files = [video, ("бос.wav", b""), data / "awkward/cut_off.mp4", video, ("a.mp3", b"text"), video]
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(answer, files))
    assert answers == [expected.text, "бос.wav", "cut_off.mp4", expected.text, "a.mp3", expected.text]


def test_a_playlist_is_not_followed(client, video):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for target in (video, f"http://127.0.0.1:{listener.getsockname()[1]}/a.mp4"):
            lists = {
                "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{target}\n#EXT-X-ENDLIST\n",
                "a.mp4": f"ffconcat version 1.0\nfile '{target}'\n",
            }
            for name, text in lists.items():
                with pytest.raises(openai.BadRequestError, match="is a playlist"):
                    transcribe(client, (name, text.encode()))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_name_of_an_upload_is_never_a_path(client, video):
    with pytest.raises(openai.BadRequestError, match="cannot be decoded"):
        transcribe(client, (str(video), b"not a video"))


def test_a_wrong_key(client, video):
    with pytest.raises(openai.AuthenticationError):
        transcribe(client.with_options(api_key="another"), video)


def test_a_large_upload_is_refused_before_it_is_sent_or_as_soon_as_it_is_too_large(client, server):
    with connect(server) as connection:
        start_upload(connection, 10**12)
        assert connection.getresponse().status == 413
    with connect(server) as connection:  # in chunks, with no stated size
        connection.request("POST", ROUTE, iter([FILE_PART, *[bytes(1 << 20)] * 3]), HEADERS)
        assert connection.getresponse().status == 413
    with pytest.raises(openai.APIStatusError, match="limit of 2 MB"):
        transcribe(client, ("a.wav", bytes(20 << 20)))


def test_a_full_queue_refuses_and_a_client_that_leaves_frees_its_place(client, server, video, expected):
    with connect(server) as first, connect(server) as second, connect(server) as third:
        for connection in (first, second, third):
            start_upload(connection, 2 << 20)
            connection.send(bytes(3 << 19))
        wait_for_requests(server, 3)
        with pytest.raises(openai.RateLimitError, match="queue is full"):
            transcribe(client, video)
        assert not any(server.temporary_folder.iterdir())  # so a kill would leave nothing either
    wait_for_requests(server, 0)
    assert transcribe(client, video).text == expected.text


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/json", b"{}"),
        ("multipart/form-data", b"x"),
        (HEADERS["Content-Type"], b"not a form"),
        (HEADERS["Content-Type"], FILE_PART + b"never ends"),
        (HEADERS["Content-Type"], FILE_PART + b"1\r\n" + FILE_PART + b"2\r\n--b--\r\n"),
    ],
)
def test_a_request_that_is_no_form_with_one_file(server, content_type, body):
    with connect(server) as connection:
        connection.request("POST", ROUTE, body, HEADERS | {"Content-Type": content_type})
        response = connection.getresponse()
        assert (response.status, json.load(response)["error"]["type"]) == (400, "invalid_request_error")


def test_it_listens_on_loopback_only(server):
    listening = [each for each in psutil.Process(server.pid).net_connections() if each.status == psutil.CONN_LISTEN]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]


def test_mistakes_are_found_before_the_model_is_loaded(cli, server, monkeypatch):
    monkeypatch.delenv("ESPNET_AVSR_API_KEY", raising=False)
    for host in ("0.0.0.0", ""):
        assert "needs a key" in cli.refused("serve", "--model", "missing", "--host", host)
    assert "cannot listen" in cli.refused("serve", "--model", "missing", "--port", server.port)


def test_without_a_key_web_pages_cannot_call_it(narrow_release):
    app = create_app(Recognizer.load(narrow_release), ServerSettings("model", None, 1, 1))
    caller = TestClient(app, base_url="http://localhost:8000")  # it opens no socket
    assert caller.get("/v1/models").status_code == 200
    for headers in ({"Origin": "https://example.org"}, {"Host": "example.org:8000"}):
        assert caller.post(ROUTE, headers=headers).status_code == 403
