import pytest

from runfall.masking import MASK, mask_secrets

SECRET = "Zq7MADEUP0Zq7MADEUP0Zq7MADEUP0Zq7MADEUP0"
SETTINGS = [
    "Deploy with ghp_{}",
    "sk-ant-api03-{}",
    "sk-{}",
    "xoxb-{}",
    "hf_{}",
    "eyJhbGciOiJIUzI1NiJ9.{}.abc",
    'curl -H "x-api-key: {}" https://example.com',
    "curl -H 'Authorization: Bearer {}' https://example.com",
    "curl -s -u admin:{} https://example.com",
    "curl 'https://example.com/?access_token={}&page=2'",
    "psql postgres://app:{}@db/shop",
    "PGPASSWORD={} psql",
    "export AWS_SECRET_ACCESS_KEY='{}'",
    '{{"password": "two {}"}}',
    r"{{\"apiKey\":\"{}\"}}",
    "deploy --token {} --now",
    "mysql -u root -p{} shop",
    "docker login -u me -p {}",
    "The password is {}",
    "PASSWORD=new{}",
    "PASSWORD=str,{}",
    "password: word({}",
    "password = {}",
    "Cookie: session={}",
    "https://hooks.slack.com/services/T0/B0/{}",
    "-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----",
]


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_secret_is_masked_also_where_the_text_was_cut_inside_it(setting):
    whole = setting.format(SECRET)
    start = whole.index(SECRET)
    for text in (whole, *(f"{whole[: start + kept]}…" for kept in range(8, len(SECRET)))):
        masked = mask_secrets(text)
        assert MASK in masked
        assert "Zq7" not in masked
        assert mask_secrets(masked) == masked


def test_what_stands_around_a_secret_is_kept():
    text = f'curl -H "x-api-key: {SECRET}" https://me:p@ss@example.com/v1 AKIAMADEUP0123456789'
    assert mask_secrets(text) == f'curl -H "x-api-key: {MASK}" https://me:{MASK}@example.com/v1 {MASK}'


@pytest.mark.parametrize(
    "text",
    [
        "git show 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "claude --resume 01a2ab7b-899f-7bd1-ba93-4d6171be7e05",
        "image@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
        "curl http://localhost:8080/users/@me",
        "pip install sk-learn task-runner && npm_config_cache=x hf_hub_download",
        "max_tokens=4096 input_tokens: 12",
        'curl -H "Authorization: Bearer $TOKEN" --token "$TOKEN"',
        "Rotate the token and reset the password form",
        "mkdir -p src && docker run -u 1000:1000 -p 80:80 app",
        "if token == other: pass",
        "const token = await next(); token = tokens[index]; api_key = os.getenv('KEY')",
        "function login(password: string, token: string) { secret = null; }",
        'export OPENAI_API_KEY=sk-... ANTHROPIC_API_KEY="sk-ant-..." && run --api-key <key>',
    ],
)
def test_ordinary_text_stays_readable(text):
    assert mask_secrets(text) == text
