from runfall.store.search import Scan


def find(db, text, limit=100, **scope):
    scan = Scan(db, text, **scope)
    while not scan.done and len(scan.found) < limit:
        scan.step(db, limit)
    return [hit for _, hit in scan.found]
