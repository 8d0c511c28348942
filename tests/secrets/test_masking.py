"""What counts as a secret, for the launcher and for the shim."""

import random
import re
import shlex

import pytest
from support.launch import run_process
from support.programs import ROOT

from rocproxy.trace import masking
from rocproxy.trace.masking import mask_arguments, mask_command_line, masked_places
from rocproxy.trace.variables import mask_variable

SECRET = "Zq7xW2pLm9Rt4Vb8Nc3K"

# {} stands for the secret, and must become *** with all else as it was.
NAMED = [
    *("--api-key={}", "--api-key {}", "--hf_token {}", "-password {}", "--key {}", "--apiKey={}"),
    *("env HF_TOKEN={} python", "db.password={}", "+wandb.key={}", "PGPASSWORD={}", "token {}"),
    *("API_KEY_PROD={}", "--client-secret {} data", "--token-value {}", "--password -{}"),
    *("configure set aws_secret_access_key {}", "Authorization: Bearer {}", "--db-pass {}"),
    *("-H 'X-Api-Key: {}'", "--env=HF_TOKEN={}", "--set a=1,password={}", "-u alice:{}"),
    *("'--password={} {}'", "--password '{} {}'", "--no-cache --token {}", "--wandbkey {}"),
    *("--prefix '' --api-key {}", "--wandb-key-prod {}"),
    "sh -c 'HF_TOKEN={} python train.py --api-key {} --lr 3'",
    "sh -c 'export TOKEN={}; app --password \"{} {}\" data'",
    "sh -c 'curl -H \"Authorization: Bearer {}\" -u bob:{} host'",
    "sh -c 'app --token \\\n  {} data'",
    """'{"api_key": "{}", "max_tokens": 5, "db": {"password":"{}\\"{}"}}'""",
    """sh -c 'app "{\\"token\\": \\"{} {}\\", \\"n\\": 1}"'""",
    """python -c 'run(["app", "--token", "{}"]); environ["HF_TOKEN"] = "{}"'""",
    "'https://host/model?token={}&revision=main'",
    "'https://host/a?X-Amz-Credential={}&X-Amz-Date=1&X-Amz-Signature={}'",
    "'--url=https://host/a?sv=1&sig={}'",
]
SHAPED = [
    *("hf_{}", "sk-{}", "sk-ant-api03-{}", "ghp_{}", "github_pat_11_{}", "AKIA{}", "eyJh.{}.{}"),
]
OTHERS = [
    ("postgres://user:{}@db:5432/x", "postgres://***@db:5432/x"),
    ("--repo=https://{}@host/r.git", "--repo=https://***@host/r.git"),
    ("s3://id:{}/{}@bucket/x", "s3://***@bucket/x"),
    ("redis://:{}@{}@host", "redis://***@host"),
    ("Authorization: Bearer {}", "Authorization: ***"),
    ('{"api_keys": ["{}", "{}"], "n": 1}', '{"api_keys": ***, "n": 1}'),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n{}", "-----BEGIN RSA PRIVATE KEY-----***"),
]
ORDINARY = [
    *("--max-tokens 512", "--tokenizer gpt2", "--num_key_value_heads 8", "--keyframes 3"),
    *("--monkey 1", "--max_new_tokens=5", "--hf-tokenizer gpt2", "--eos-token '</s>'"),
    *("--pad_token_id 0", "--num-experts-per-token 2", "--input-key text", "--json-keys text"),
    *("--password-file pw.txt", "--use_auth_token --fp16", "--use_auth_token True", "--pass=false"),
    *("--level token out.txt", "tls.key cert.pem", "secret.py data", "--no-auth model.bin"),
    *("--prompt 'the key to the secret garden'", "hf_llama2_7b_checkpoint", "sk-learn-model"),
    *("tcp://host:29500/a@b", "https://host/a?revision=main", "-u 1000:1000", "-u train.py"),
    *("--world_info=eyJsb2NhbGhvc3QiOiBbMCwgMV19", """'{"max_tokens": 5, "tokenizer": "a"}'"""),
    "sh -c 'app --max-tokens 512 --tokenizer gpt2'",
]


def command(line, value=SECRET):
    return ["app", *shlex.split(line.replace("{}", value))]


@pytest.fixture(scope="module")
def in_the_shim(build):
    program = build("mask_arguments")
    return lambda arguments: run_process([program, *arguments]).stdout.split("\0")[:-1]


def cases():
    for line in NAMED:
        one_value = re.sub(r'\{\}( |\\")\{\}| -(?=\{\})', lambda m: "{}" if m[1] else " ", line)
        yield command(line), command(one_value, "***")
    for shape in SHAPED:
        yield command(f"-x {shape} 'a {shape} b'"), ["app", "-x", "***", "a *** b"]
    for argument, masked in OTHERS:
        yield ["app", argument.replace("{}", SECRET)], ["app", masked]


def test_secrets_are_masked_and_the_rest_stays():
    for arguments, expected in cases():
        assert mask_arguments(arguments) == mask_arguments(expected) == expected
        assert mask_command_line(shlex.join(arguments)) == shlex.join(expected)


def test_the_shim_masks_every_one_of_them_too(in_the_shim):
    for arguments, _ in cases():
        masked = in_the_shim(arguments)
        assert len(masked) == len(arguments)
        assert SECRET not in "".join(masked), arguments


def test_ordinary_arguments_stay(in_the_shim):
    for line in ORDINARY:
        assert mask_arguments(command(line)) == command(line)
        assert in_the_shim(command(line)) == command(line)


def test_the_shim_has_the_same_words():
    header = (ROOT / "hooks/shim/process/masking.h").read_text()
    lists = {
        name: tuple("".join(re.findall('"(.*?)"', texts)).split())
        for name, texts in re.findall(r"inline constexpr std::string_view k(\w+) =([^;]+);", header)
    }
    assert lists.pop("Mask") == (masking.MASK,)
    assert lists == {
        name.title().replace("_", ""): value
        for name, value in vars(masking).items()
        if isinstance(value, tuple)
    }


def test_both_judge_random_names_alike(in_the_shim):
    choose = random.Random(1)
    words = [*masking.SECRET_ANYWHERE, *masking.SECRET_LAST]
    words += [*masking.NEUTRAL, *masking.ORDINARY_LAST]
    words += [*masking.ORDINARY_BEFORE, *["key", "token", "tokens", "no", "value", "2", "s"] * 9]
    arguments = ["app"]
    for _ in range(1500):
        case = choose.choice([str.lower, str.upper, str.title])
        chosen = map(case, choose.choices(words, k=choose.randint(1, 3)))
        arguments += ["--" + choose.choice(["", "-", "_", "."]).join(chosen), "x"]

    masked = mask_arguments(arguments)

    assert in_the_shim(arguments) == masked
    assert 300 < masked.count("***") < 1200


@pytest.mark.parametrize(
    "piece", ["://a:", "://", "key", "key=", "--key ", 'key="', "key=\\", "\\", " ", "-u a", "hf_"]
)
def test_long_arguments_are_masked_to_their_end(piece):
    text = masking.mask_text(f"hf_{SECRET} key{piece * 20_000}\n\"'\"' @ : hf_{SECRET}")
    assert SECRET not in text


def test_masked_places_are_named():
    masked = mask_arguments(command("--token {} -n 3 --api-key={} sh -c 'a KEY={}'"))
    assert [*masked_places(masked)] == [
        "argument 2 (after --token)",
        "argument 5 (after --api-key=)",
        "argument 8 (after KEY=)",
    ]


def test_only_switches_and_ranks_keep_their_values():
    kept = ["HSA_XNACK=1", "HIP_VISIBLE_DEVICES=0,GPU-1f", "AMD_LOG_MASK=0x1F", "RANK=3"]
    kept += ["DEBUG_CLR_GRAPH_PACKET_CAPTURE=false", "ROCSHMEM_BACKEND=ro"]
    named = ["HIP_API_KEY=1234", "ROCM_REPO_TOKEN=x", "HIP_LICENCE=1234", "HSA_XNACK=hunter2"]
    named += ["DEBUG_HIP_TOKEN=1234", "ROCM_PATH=/opt/rocm"]

    assert [*map(mask_variable, kept)] == kept
    assert [*map(mask_variable, named)] == [variable.partition("=")[0] for variable in named]
