"""The arena's promises to voters and researchers, through HTTP on the real command."""

import html
import re
import socket
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import psutil
import pytest
from fastapi import Request, Response
from sqlalchemy import select

from bafis.core.errors import InputError
from bafis.core.prompt import Prompt
from bafis.core.study import open_study, schema
from bafis.core.web.guards import MAX_BODY_BYTES
from bafis.core.web.server import serve
from bafis_arena import guards
from bafis_arena.cookie import Voter, VoterCookie, study_secret
from bafis_arena.guards import IMAGE_COST
from bafis_arena.settings import ArenaSettings
from tests.arena.serving import Visitor, running_arena
from tests.arena.studies import fill_study

pytestmark = pytest.mark.slow

MARKUP = """"'><script>alert(1)</script>{{ 7*191 }}{0}"""
MODELS = (f"=1+1 {MARKUP}", "m'); DROP TABLE votes;--")
CODE = "PAID-4711"
STUDY = f"""
title = '''T {MARKUP} '''
terms = '''Terms {MARKUP} '''
imprint = '''Imprint {MARKUP} '''
battles = 3
completion_code = "{CODE}"
leaderboard_seconds = 0.2
"""
PUBLIC = "https://arena.example.org"
LIMIT = 8
PROXIED = f'public_url = "{PUBLIC}"\nrequests_per_minute = {LIMIT}'
PAGES = ("/", "/battle", "/done", "/terms", "/imprint", "/forget", "/leaderboard", "/nowhere")
DOWNLOADS = ("/leaderboard.json", "/votes.csv", "/openapi.json")


@contextmanager
def site_with(folder, config, database_url=None):
    with open_study(folder, create=True, database_url=database_url) as study, ExitStack() as stack:
        prompts = [Prompt(f"job {n} {MARKUP}", None, "en", None, f"{n} {MARKUP}") for n in range(6)]
        fill_study(study, models=MODELS, prompts=prompts, images=1)
        arena = stack.enter_context(running_arena(folder, config, database_url))

        def visitor(consent=True, **options):
            client = Visitor(arena.url, **options)
            stack.callback(client.close)
            assert not consent or client.consent().status_code == 303
            return client

        yield SimpleNamespace(arena=arena, study=study, visitor=visitor)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with site_with(tmp_path_factory.mktemp("study"), STUDY) as site:
        yield site


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    with site_with(tmp_path_factory.mktemp("study"), PROXIED) as site:
        yield site


def rows(site, table, **where):
    with site.study.engine.connect() as connection:
        return connection.execute(select(table).filter_by(**where)).all()


def cookie_of(response):
    return response.headers["set-cookie"].split(";")[0]


def send_raw(site, data, *, hang_up=False):
    url = httpx.URL(site.arena.url)
    with socket.create_connection((url.host, url.port), timeout=30) as connection:
        connection.sendall(data)
        return b"" if hang_up else connection.recv(4096)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_no_address_or_user_agent_is_kept_even_of_malformed_requests(tmp_path, database_url):
    agent, address = "TellTale/9.9", "203.0.113.77"
    headers = {"User-Agent": agent, "X-Forwarded-For": address, "Referer": f"http://{address}/"}
    config = 'public_url = "http://arena.example.org"\nrequests_per_minute = 60'
    with site_with(tmp_path, config, database_url) as site:
        voter = site.visitor(headers=headers)
        voter.vote(voter.battle())
        voter.post("/report", data={"battle": voter.battle(), "image": "a0", "reason": "other"})
        for path in (*PAGES, *DOWNLOADS, "/static/%00", "/images/%00/a/0", "/report?battle=%ff"):
            assert voter.get(path).status_code < 500, path
        for path in ("/vote", "/consent", "/skip", "/report"):
            for kind in ("multipart/form-data", "multipart/form-data; boundary=x", "text/x"):
                answer = voter.post(path, content=agent, headers={"Content-Type": kind})
                assert answer.status_code < 500, (path, kind)
        head = f"Host: localhost\r\nUser-Agent: {agent}\r\nX-Forwarded-For: {address}\r\n"
        post = f"POST /vote HTTP/1.1\r\n{head}"
        for request in (
            f"{agent} {address}\r\n\r\n",
            f"GET / HTTP/1.1\r\n{head}No colon {agent}\r\n\r\n",
            f"{post}Content-Length: {agent}\r\n\r\n",
            f"{post}Transfer-Encoding: chunked\r\n\r\n{agent}\r\n",
            f"GET /x HTTP/1.1\r\n{head}Connection: upgrade\r\nUpgrade: websocket\r\n\r\n",
        ):
            assert send_raw(site, request.encode()).startswith(b"HTTP/1.1 4"), request
        send_raw(site, f"{post}Content-Length: 99\r\n\r\nbattle=".encode(), hang_up=True)
        eventually(lambda: any(voter.get("/terms").status_code == 429 for _ in range(50)))
        site.arena.process.terminate()
        site.arena.process.wait(30)

        assert len(rows(site, schema.votes)) == len(rows(site, schema.reports)) == 1
        log = site.arena.log().replace(site.arena.url, "")
        assert "Traceback" not in log
        tables = repr([rows(site, table) for table in schema.metadata.sorted_tables])
    files = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    for trace in (agent, address, "127.0.0.1"):
        assert trace not in log + tables
        assert trace.encode() not in files


def test_pages_load_nothing_from_elsewhere_and_forbid_it(site):
    voter = site.visitor()
    for path in (*PAGES, "/docs", "/redoc", "/static/site.css"):
        page = voter.get(path)
        assert "default-src 'self'" in page.headers["content-security-policy"]
        assert "unsafe" not in page.headers["content-security-policy"]
        assert page.headers["x-content-type-options"] == "nosniff"
        assert not re.search(r"""(src=|<link[^>]*href=|url\()["']?(https?:)?//""", page.text)


def test_the_default_address_is_loopback(site):
    connections = psutil.Process(site.arena.process.pid).net_connections()
    assert [c.laddr.ip for c in connections if c.status == psutil.CONN_LISTEN] == ["127.0.0.1"]


def test_a_study_with_one_model_says_so_at_start_up(tmp_path):
    with open_study(tmp_path, create=True) as study:
        fill_study(study, models=["alone"], occupations=1, images=1)
    with pytest.raises(AssertionError, match="needs two models"), running_arena(tmp_path):
        pass


def test_a_port_in_use_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        serve(None, "127.0.0.1", taken.getsockname()[1], print)


def test_a_vote_counts_once_and_only_for_the_voter_it_was_dealt_to(site):
    owner, other = site.visitor(), site.visitor()
    battle = owner.battle()
    assert other.vote(battle).status_code == owner.vote("0" * 32).status_code == 404
    assert other.get(f"/images/{battle}/a/0").status_code == 404
    assert owner.vote(battle, bias="mine").status_code == 422
    assert not rows(site, schema.votes, battle=battle)
    assert owner.vote(battle, bias="tie").status_code == 303
    assert owner.vote(battle, bias="both_bad").status_code == 303
    assert [vote.bias for vote in rows(site, schema.votes, battle=battle)] == ["tie"]


@pytest.mark.parametrize("ticked", [{}, {"terms": "on"}, {"publish": "on", "terms": "no"}])
def test_nothing_is_dealt_or_counted_without_full_consent(site, ticked):
    battle, stranger = site.visitor().battle(), site.visitor(consent=False)
    dealt = len(rows(site, schema.battles))
    assert stranger.post("/consent", data={"language": "en", **ticked}).status_code == 422
    assert stranger.get("/battle").headers["location"] == "/"
    assert stranger.vote(battle).status_code == 403
    assert not stranger.cookies
    assert len(rows(site, schema.battles)) == dealt


def test_only_a_cookie_signed_here_for_these_terms_votes(site):
    voter = site.visitor()
    battle = voter.battle()
    ((name, value),) = voter.cookies.items()
    (dealt,) = rows(site, schema.battles, battle=battle)

    def signed(secret, terms):
        response, request = Response(), Request({"type": "http", "scheme": "http"})
        cookie = VoterCookie(secret, ArenaSettings())
        cookie.write(response, request, Voter(dealt.voter, "en", terms))
        return cookie_of(response).partition("=")[2]

    def vote_with(value):
        return site.visitor(False, headers={"Cookie": f"{name}={value}"}).vote(battle).status_code

    secret, terms = study_secret(site.study), ArenaSettings(terms=f"Terms {MARKUP}").terms_version
    payload = value.rpartition(".")[0]
    forged = (payload, f"{payload}.", f"A{value}", dealt.voter, "", '"\\377"', "." * 3000)
    for wrong in (*forged, signed(b"another key", terms), signed(secret, "older terms")):
        assert vote_with(wrong) == 403, wrong
    assert not rows(site, schema.votes, battle=battle)
    assert vote_with(signed(secret, terms)) == 303
    outdated = {"Cookie": f"{name}={signed(secret, 'older terms')}"}
    site.visitor(False, headers=outdated).post("/forget")  # Deleting needs no new consent.
    assert not rows(site, schema.votes, battle=battle)


def test_the_cookie_is_hidden_from_scripts_and_secure_under_https(site, proxied):
    plain, secure = (s.visitor(False).consent().headers["set-cookie"] for s in (site, proxied))
    assert "HttpOnly" in plain and "SameSite=lax" in plain
    assert "Secure" in secure and "Secure" not in plain
    assert plain.split("=")[0] != secure.split("=")[0]  # two studies on one host


def test_the_environment_can_give_the_secret(site, monkeypatch):
    monkeypatch.setenv("BAFIS_ARENA_SECRET", "s" * 16)
    assert study_secret(site.study) == b"s" * 16
    monkeypatch.setenv("BAFIS_ARENA_SECRET", "short")
    with pytest.raises(InputError, match="under 16 characters"):
        study_secret(site.study)


@pytest.mark.parametrize(
    ("headers", "counted"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, False),
        ({"Sec-Fetch-Site": "same-site"}, False),
        ({"Origin": "https://elsewhere.example"}, False),
        ({"Origin": "http://127.0.0.1:1"}, False),
        ({"Origin": "null"}, False),
        ({"Host": "elsewhere.example", "Sec-Fetch-Site": "same-origin"}, False),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "null"}, True),
        ({"Host": "localhost:81", "Origin": "http://localhost:81"}, True),
    ],
)
def test_only_the_arenas_own_pages_may_post(site, headers, counted):
    voter = site.visitor()
    battle = voter.battle()
    voter.headers.update(headers)
    if counted:
        assert voter.vote(battle).status_code == 303
    else:
        for answer in (voter.vote(battle), voter.consent(), voter.post("/forget")):
            assert answer.status_code == 403
    assert len(rows(site, schema.votes, battle=battle)) == counted


def test_a_link_from_a_crowd_platform_opens(site):
    assert site.visitor(False).get("/", headers={"Sec-Fetch-Site": "cross-site"}).is_success


def test_a_proxy_may_use_the_public_name_or_its_own(proxied):
    for headers in ({"Host": "arena.example.org"}, {}):
        proxied.visitor(headers={"Origin": PUBLIC, "X-Forwarded-For": "192.0.2.9", **headers})
    refusal = proxied.visitor(False).get("/", headers={"Host": "other.example.org"})
    assert refusal.status_code == 403 and "public_url" in refusal.text


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused(site, chunked):
    voter = site.visitor(headers={"Content-Type": "application/x-www-form-urlencoded"})
    start = f"battle={voter.battle()}&bias=tie&quality=tie&alignment=tie&x=".encode()
    for size, status in ((MAX_BODY_BYTES + 1, 413), (5_000_000, 413), (MAX_BODY_BYTES, 303)):
        body = start.ljust(size, b"x")
        content = iter([body[:9000], body[9000:]]) if chunked else body
        assert voter.post("/vote", content=content).status_code == status


def test_a_flood_gets_429_and_spares_the_neighbours(proxied):
    flooder, neighbour = (
        proxied.visitor(False, headers={"X-Forwarded-For": "192.0.2.1"}) for _ in range(2)
    )
    for voter in (flooder, neighbour):  # httpx would not send a Secure cookie over http
        voter.headers["Cookie"] = cookie_of(voter.consent())
    answers = [flooder.get("/terms") for _ in range(3 * LIMIT)]
    assert [answer.status_code for answer in answers[:LIMIT]] == [200] * LIMIT
    refusal = next(answer for answer in answers if answer.status_code == 429)
    assert 1 <= int(refusal.headers["retry-after"]) <= 8
    assert refusal.headers["content-type"].startswith("text/html")
    assert flooder.get("/static/site.css").is_success and flooder.get("/healthz").is_success
    assert neighbour.get("/battle").is_success


def test_only_the_address_that_the_proxy_added_is_believed(proxied):
    stranger = proxied.visitor(False)

    def status(forwarded):
        return stranger.get("/terms", headers={"X-Forwarded-For": forwarded}).status_code

    assert 429 in [status(f"198.51.100.{n}, 192.0.2.2") for n in range(3 * LIMIT)]
    assert status("192.0.2.3") == 200


def test_the_default_limit_admits_fifty_fast_voters_at_one_address_but_not_endless_cookies():
    limit = guards.RateLimit(ArenaSettings().requests_per_minute)
    minute = [1, 1, 16 * IMAGE_COST] * 30  # a battle every two seconds
    assert not any(limit.wait(f"v{n}", "192.0.2.1", cost) for n in range(50) for cost in minute)
    assert any(limit.wait(f"w{n}", f"2001:db8::{n:x}", 500) for n in range(50))


def test_buckets_refill_and_stay_bounded(monkeypatch):
    monkeypatch.setattr(guards, "MOST_BUCKETS", 10)
    buckets = guards.Buckets(2, clock=iter([0, 0, 0, 29, 31, *[31] * 50]).__next__)
    assert [buckets.take("v", 1) for _ in range(5)] == pytest.approx([0, 0, 30, 1, 0])
    for number in range(50):
        buckets.take(str(number), 1)
    assert len(buckets._levels) == 10


def test_prompts_model_names_and_settings_stay_text(site):
    voter = site.visitor()
    battle = voter.battle()
    pages = [voter.get("/report", params={"battle": battle, "image": MARKUP}).text]
    pages.append(voter.get(voter.vote(battle).headers["location"]).text)
    for _ in range(2):
        voter.vote(voter.battle())
    eventually(lambda: "DROP TABLE" in voter.get("/leaderboard").text)
    for path in PAGES:
        query = dict.fromkeys(("criterion", "language", "after"), MARKUP)
        pages += [voter.get(path, params=p, follow_redirects=True).text for p in ({}, query)]
    for page in pages:
        assert "<script>alert" not in page and "\"'>" not in page
        assert MARKUP in html.unescape(page)
    for page in (pages[1], voter.get("/done").text, voter.get("/leaderboard").text):
        assert all(model in html.unescape(page) for model in MODELS)
    download = voter.get("/votes.csv").text
    assert "=1+1" in download and not re.search(r'(^|,)"?=', download, re.MULTILINE)


def test_a_voter_deletes_their_own_votes_and_no_others(site):
    leaver, stayer = site.visitor(), site.visitor()
    gone, kept = leaver.battle(), stayer.battle()
    leaver.vote(gone), stayer.vote(kept)
    leaver.post("/report", data={"battle": leaver.battle(), "image": "b0", "reason": "other"})
    voter = rows(site, schema.votes, battle=gone)[0].voter
    assert rows(site, schema.reports, voter=voter)
    assert leaver.get("/forget").is_success and rows(site, schema.votes, battle=gone)
    count = len(rows(site, schema.votes))
    eventually(lambda: stayer.get("/leaderboard.json").json()["votes"] == count)
    assert voter not in stayer.get("/votes.csv").text + stayer.get("/leaderboard.json").text

    assert leaver.post("/forget").status_code == 303
    assert not leaver.cookies
    assert voter not in repr([rows(site, table) for table in schema.metadata.sorted_tables])
    assert rows(site, schema.votes, battle=kept)
    eventually(lambda: stayer.get("/leaderboard.json").json()["votes"] == count - 1)
    eventually(lambda: len(stayer.get("/votes.csv").text.splitlines()) == count)


def test_the_completion_code_comes_only_with_the_last_vote(site):
    voter, skipper = site.visitor(), site.visitor()

    def sees_code(client):
        paths = (*PAGES, *DOWNLOADS)
        return any(CODE in client.get(path, follow_redirects=True).text for path in paths)

    for _ in range(2):
        battle = voter.battle()
        voter.vote(battle), voter.vote(battle)
    for _ in range(6):
        skipper.post("/skip", data={"battle": skipper.battle()})
    assert not any(map(sees_code, (voter, skipper, site.visitor(False))))
    voter.vote(voter.battle())
    assert sees_code(voter)
