//! Claims and signed receipts, on a real Gitea.

use ownenv_testkit::Hosted;

use crate::fixtures::repository;
use crate::measure::pair;

pub(crate) fn claims() {
    let main = Hosted::new(&repository(&[])).main;
    main.git("config ownenv.share true");
    let by_hand = "sh -c 'git fetch origin && git push --force origin HEAD:refs/by-hand/claim'";
    let lines = ["ownenv lease acquire --issue 7 --owner a", by_hand];
    pair(&main, ["a shared `lease acquire`", "`git fetch` and `git push`"], lines, 11, &|| _ = main.commit(&[]));
}

/// Two clones of one repository, each with a remote of its own. One remote has 10,000 receipts more.
pub(crate) fn receipts() {
    let main = repository(&[("ownenv.toml", "test = ['cat', 'app.txt']")]);
    main.must(
        "ssh-keygen -q -t ed25519 -N '' -f ../key && git config gpg.format ssh && git config user.signingKey ~/../key",
    );
    main.must("ownenv init --signer && git add -A && git commit -qm Signer && git config --global ownenv.forge none");
    main.must("git clone -q --bare . ../few/a/shop.git && git remote add origin ../few/a/shop.git && ownenv run && ownenv attest");
    main.must("git clone -q --mirror ../few/a/shop.git ../many/a/shop.git && for size in few many; do git clone -q ../$size/a/shop.git ../$size/clone; done");
    let fill = "id=$(git for-each-ref --format='%(objectname)' refs/ownenv) && seq 10000 | sed \"s|.*|create refs/ownenv/receipts/&/a $id|\" | git update-ref --stdin";
    main.at("../many/a/shop.git").must(fill);
    let lines = ["ownenv -C ../many/clone verify --remote", "ownenv -C ../few/clone verify --remote"];
    pair(&main, ["`verify --remote`, 10,000 receipts", "the same with one"], lines, 21, &|| ());
}
