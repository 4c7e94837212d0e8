"""The rows of docs/limits.md that are not tried, each with the constants behind its figures, in their order."""


def at(path: str, *names: str) -> list[str]:
    crate, file = path.split("/", 1)
    return [f"throng{'-' if crate else ''}{crate}/src/{file}.rs {name}" for name in names]


CONSTANTS = {
    "Values in YAML": at("schema/documents", "MOST_YAML_NODES"),
    "A whole request, to its last byte": at("model/delivery", "timeout"),
    "Large bodies held at once": at("wire/body", "MOST_HELD"),
    "Cookies of one user": at("message/cookies/mod", "MOST_COOKIES", "LARGEST_COOKIE"),
    "Pods": at("/flags/machines", "MOST_PODS"),
    "A plan for pods, compressed": at("session/fleet/kubernetes/mod", "MOST_PARTS", "PART"),
    "Silence of a pod": at("session/fleet/kubernetes/listener", "LONGEST_SILENCE"),
    "Resources in one run": at("engine/walk/inventory", "MOST_RESOURCES"),
    "A body that is read for links": at("engine/walk/summary", "LARGEST_BODY")
    + at("engine/walk/agent", "LARGEST_EXTERNAL_BODY"),
    "robots.txt": at("message/links/robots", "LONGEST"),
    "Findings of one rule": at("engine/walk/findings", "MOST_FINDINGS"),
    "Pages named as linking to a resource": at("engine/walk/inventory", "MOST_REFERRERS", "MOST_REFERRERS_IF_SOUND"),
    "Made-up addresses": at("engine/walk/crawl/soft_404", "MOST_PROBES"),
    "Assets of a page in `browse`": at("engine/walk/browse/page", "MOST_ASSETS"),
    "Templates of URLs": at("engine/walk/browse/site_map", "MOST_TEMPLATES"),
    "Saved visits": at("engine/walk/browse/visitor", "MOST_TRAILS", "LONGEST_TRAIL"),
    "Checking one message against a schema": at("schema/json/validate", "MOST_TESTS")
    + at("schema/xsd/validate", "MOST_NODES"),
    "A body that the recorder keeps": at("proxy/recorder/tape", "LARGEST_BODY"),
    "Playback": at("engine/journey/functional", "MOST_PLAYBACKS")
    + at("engine/journey/playback", "MOST_STEPS")
    + at("model/playback", "LONGEST_PAGE")
    + at("engine/journey/playback", "ALL_ASSETS"),
    "A message that is logged in pieces": at("sources/logs/wire", "MOST_BYTES"),
    "Requests that wait for their response": at("sources/logs/pairing", "MOST_WAITING"),
    "Interfaces of a library": at("sources/library/collect", "MOST_INTERFACES"),
    "Trees that a run keeps": at("explore/explore/journal", "MOST_TREES"),
    "A plan with its files": at("hub/runs/limits", "LARGEST_PLAN", "LONGEST_OUTLINE"),
    "Runs going on one hub": at("hub/runs/limits", "MOST_RUNS"),
    "An upload": at("hub/workbench/imports", "LARGEST_UPLOAD"),
    "A file of a project": at("hub/workbench/files", "LARGEST_FILE") + at("hub/workbench/file_pages", "LARGEST_EDITED"),
    "Files in a project": at("hub/workbench/files", "MOST_FILES"),
    "A send from the workbench": at("hub/workbench/sending", "LONGEST_SEND"),
    "Volunteers": at("hub/crowd/gate", "MOST_VOLUNTEERS", "MOST_AT_AN_ADDRESS"),
    "A body that a volunteer reads": ["throng-hub/assets/runner.js LARGEST_BODY"],
    "Fetches of a crowd in the JSON report": at("hub/crowd/claims", "MOST_FETCHES"),
    "A body in a trace, HAR included": at("model/event/trace", "SHOWN"),
    "Failing exchanges of a run, besides those of its tests": at("model/run", "MOST_FAILURES"),
    "Records in the ledger of one user": at("engine/journey/ledger/records", "MAX_RECORDS"),
    "Writes of a run": at("model/writes", "MAX_EXAMPLES") + at("engine/journey/ledger/counts", "MAX_HOSTS"),
    "The timeline": at("model/timeline", "MOST_MOMENTS", "MOST_STEPS"),
    "Runs that are searched for baselines and trends": at("session/history/mod", "SEARCHED"),
    "Steps in a report": at("report/terminal/steps", "MOST_STEPS")
    + at("report/markdown", "MOST_ROWS")
    + at("report/html/steps", "MOST_STEPS"),
    "Findings in a report": at("report/terminal/verdict", "MOST_FINDINGS")
    + at("report/markdown", "MOST_ROWS")
    + at("report/html/overview", "MOST_FINDINGS")
    + at("report/ci/mod", "MOST_FINDINGS"),
    "Failing exchanges in a report": at("report/terminal/failures", "MOST_KINDS")
    + at("report/terminal/cases", "MOST_IN_FULL")
    + at("report/html/failures", "MOST_FAILURES")
    + at("report/html/suite", "MOST_TRACED"),
    "Characters of a body in a report": at("report/terminal/failures", "MOST_BODY")
    + at("report/html/failures", "MOST_BODY"),
    "Resources in the HTML report": at("report/html/site/mod", "MOST_SHOWN"),
}
