"""Reads infra/template.yaml, resolves it for a stand-in account, and answers what a role may do."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from cfnlint.decode import cfn_yaml

ROOT = Path(__file__).resolve().parents[2]
PATH = ROOT / "infra/template.yaml"
RAW = cfn_yaml.load(str(PATH))
STACK, REGION, ACCOUNT = "reelq", "us-east-1", "123456789012"
PSEUDO = {
    "AWS::StackName": STACK,
    "AWS::Region": REGION,
    "AWS::AccountId": ACCOUNT,
    "AWS::Partition": "aws",
    "AWS::URLSuffix": "amazonaws.com",
}


def arn(service, name):
    return f"arn:aws:s3:::{name}" if service == "s3" else f"arn:aws:{service}:{REGION}:{ACCOUNT}:{name}"


def secret_arn(name):
    return arn("secretsmanager", f"secret:{name}-AbCdEf")


def of_type(kind):
    return [name for name, resource in RAW["Resources"].items() if resource["Type"] == f"AWS::{kind}"]


def value(name):
    """What `Ref` or `GetAtt` gives. A resource's physical name is its logical one in lower case."""
    if name in PSEUDO:
        return PSEUDO[name]
    if name in RAW["Parameters"]:
        return RAW["Parameters"][name]["Default"]
    logical, _, attribute = name.partition(".")
    service, physical = RAW["Resources"][logical]["Type"].split("::")[1].lower(), logical.lower()
    if service == "secretsmanager":
        return secret_arn(properties(logical)["Name"])
    if service == "iam":
        return logical
    if attribute == "Arn":
        return arn(service, f"table/{physical}" if service == "dynamodb" else physical)
    if service == "sqs" and not attribute:
        return f"https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/{physical}"
    return physical


def resolve(node):
    match node:
        case {"Ref": name}:
            return value(name)
        case {"Fn::GetAtt": parts}:
            return value(".".join(parts))
        case {"Fn::Sub": text}:
            return re.sub(r"\$\{([^}]+)\}", lambda found: value(found[1]), text)
        case {"Fn::If": [_, _, otherwise]}:  # with the default parameters, no condition holds
            return resolve(otherwise)
        case dict():
            return {str(key): resolve(item) for key, item in node.items()}
        case list():
            return [resolve(item) for item in node]
    return str(node) if isinstance(node, str) else node


def properties(name):
    return resolve(RAW["Resources"][name].get("Properties", {}))


def function(name):
    """A function's properties, with the globals."""
    shared, own = resolve(RAW["Globals"]["Function"]), properties(name)
    variables = shared["Environment"]["Variables"] | own.get("Environment", {}).get("Variables", {})
    return shared | own | {"Environment": variables}


FUNCTIONS = {name: function(name) for name in of_type("Serverless::Function")}


def events(kind):
    """(function, event properties) for each event of a kind."""
    return [
        (name, event["Properties"])
        for name, settings in FUNCTIONS.items()
        for event in settings["Events"].values()
        if event["Type"] == kind
    ]


def matches(text, patterns):
    return any(fnmatchcase(text, pattern) for pattern in ([patterns] if isinstance(patterns, str) else patterns))


def may(name, action, resource, leading_key=""):
    """IAM's rule: some statement allows it, and none denies it."""
    role = properties(FUNCTIONS[name]["Role"])
    effects = set()
    for policy in [*map(properties, role["ManagedPolicyArns"]), *role.get("Policies", [])]:
        for statement in policy["PolicyDocument"]["Statement"]:
            condition = statement.get("Condition")
            keys = condition["ForAnyValue:StringLike"]["dynamodb:LeadingKeys"] if condition else "*"
            if all(map(matches, (action, resource, leading_key), (statement["Action"], statement["Resource"], keys))):
                effects.add(statement["Effect"])
    return effects == {"Allow"}
