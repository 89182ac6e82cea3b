# moto 5.1.22 on a free loopback port, which it prints. Stock moto lets racing transactions both win,
# leaks cancelled writes into streams, and needs Docker as soon as a mapping exists.
import copy, functools, logging, os, re, sys, threading
import jsonpath_ng.ext
jsonpath_ng.ext.parse = functools.cache(jsonpath_ng.ext.parse)  # Otherwise 0.3 s for each delivery.
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response
from moto.core.models import default_user_config
from moto.dynamodb.models import DynamoDBBackend, Table
from moto.events.models import Rule
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.sqs.models import Queue

sys.setrecursionlimit(10_000)  # It parses a long expression by recursion.
threading.stack_size(64 * 1024 * 1024)
default_user_config["lambda"] = {"use_docker": False}
for cls in (Table, Queue):  # mappings stay listable but never deliver
    cls.lambda_event_source_mappings = property(lambda s: {}, lambda s, v: None)

Table.__deepcopy__ = lambda self, memo: self  # undo log replaces table snapshots
original = DynamoDBBackend.transact_write_items
def transact(db, items):
    undo = []
    for op in (op for item in items for op in item.values()):
        t, src = db.get_table(op["TableName"]), op.get("Key") or op["Item"]
        key = {k: src[k] for k in (t.hash_key_attr, t.range_key_attr) if k}
        old = db.get_item(t.name, key)
        log = t.stream_shard.items if t.stream_shard else []
        undo.append((t.name, key, old and copy.deepcopy(old.to_json()["Attributes"]), log, len(log)))
    try:
        original(db, items)
    except Exception:
        for name, key, old, log, size in undo:
            db.put_item(name, old) if old else db.delete_item(name, key)
            del log[size:]
        raise
DynamoDBBackend.transact_write_items = transact

def update_each(db, statements):  # Its PartiQL cannot both set and remove, so this does what AWS documents.
    def update(statement):
        table, clauses, key = re.fullmatch(
            r'UPDATE "([\w.-]+)"((?: SET "\w+"=\?)+(?: REMOVE "\w+")*) WHERE "(\w+)"=\?', statement["Statement"]).groups()
        *values, value = statement["Parameters"]
        item = db.get_item(table, {key: value})
        if not item:
            return {"Error": {"Code": "ConditionalCheckFailed", "Message": "The conditional request failed"}}
        row = {**item.to_json()["Attributes"], **dict(zip(re.findall(r'SET "(\w+)"', clauses), values, strict=True))}
        db.put_item(table, {name: row[name] for name in row if f'REMOVE "{name}"' not in clauses})
        return {}
    return [update(statement) for statement in statements]
DynamoDBBackend.batch_execute_statement = update_each

set_attributes = Queue._set_attributes  # It clears the policy whenever another attribute is set.
Queue._set_attributes = lambda queue, attributes, now=None: set_attributes(
    queue, {"Policy": getattr(queue, "policy", None), **attributes}, now)

send = Rule.send_to_targets  # It lets a schedule, which has no pattern, match every event on the default bus.
Rule.send_to_targets = lambda rule, *args, **kwargs: rule.scheduled_expression or send(rule, *args, **kwargs)

if "cloudformation" in sys.argv:  # It loads most of moto, so only on request.
    import patched_cloudformation

app, lock = DomainDispatcherApplication(create_backend_app), threading.Lock()
def serial(env, start):
    if not env.get("HTTP_X_AMZ_TARGET", "").startswith(("DynamoDB", "AmazonSQS", "AWSEvents")):
        return app(env, start)
    with lock:
        return list(app(env, start))

# On a busy machine, Terraform's provider can close its connection in the middle of a quick answer, and
# ask again. moto would then create a second mapping or key, so a retry gets the first answer.
answers = {}
def answer_once(env, start):
    if "Terraform" not in env.get("HTTP_USER_AGENT", ""):
        return serial(env, start)
    call = env["HTTP_AMZ_SDK_INVOCATION_ID"]
    if call in answers and answers[call].status_code < 400:
        Request(env).get_data()  # The client reads no answer until it has sent its body.
    else:
        answers[call] = Response.from_app(serial, env, buffered=True)
    return answers[call](env, start)

logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = make_server("127.0.0.1", 0, answer_once, threaded=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()  # It ends when whoever started it does, however that ends.
os._exit(0)
