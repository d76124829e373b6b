"""Drives Weft with OpenAI's Python client. The address and the token are in its usual variables."""
import os

import openai

client = openai.OpenAI()


def ask(content, **options):
    return client.chat.completions.create(model="weft", messages=[{"role": "user", "content": content}], **options)


print("models:", client.models.list().data[0].id)
print("whole:", ask("hi").choices[0].message.content)
with client.chat.completions.stream(
    model="weft",
    messages=[{"role": "user", "content": 'call calculator {"a":6,"b":7,"operation":"multiply"}'}],
    stream_options={"include_usage": True},
) as stream:
    final = stream.get_final_completion()
print("stream:", final.choices[0].message.content, final.usage.total_tokens > 0)
print("image:", ask([{"type": "text", "text": "look"}, {"type": "image_url", "image_url": {"url": os.environ["IMAGE"]}}]).choices[0].message.content)
for name, attempt in {
    "failed": lambda: ask("fail"),
    "broken": lambda: list(ask("break", stream=True)),
    "token": lambda: openai.OpenAI(api_key="wrong").models.list(),
}.items():
    try:
        attempt()
    except openai.APIError as error:
        print(name + ":", getattr(error, "status_code", "error"))
