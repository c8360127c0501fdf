// SPDX-License-Identifier: GPL-2.0

//! Folders, archives and compression.

use std::{
    io::{Cursor, Read},
    os::unix::fs::symlink,
};

use super::*;

type Members = Vec<(String, Vec<u8>)>;

fn whole(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

type Packer = fn(&[u8]) -> Vec<u8>;

const PACKERS: [Packer; 5] = [
    <[u8]>::to_vec,
    gzip,
    |bytes| whole(xz2::read::XzEncoder::new(bytes, 1)),
    |bytes| {
        whole(bzip2::read::BzEncoder::new(
            bytes,
            bzip2::Compression::fast(),
        ))
    },
    |bytes| zstd::encode_all(bytes, 1).unwrap(),
];

fn zip(members: &Members) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default();
    for (name, bytes) in members {
        archive
            .start_file(
                name,
                options.compression_method(zip::CompressionMethod::Deflated),
            )
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// The members of the sample bundle, as another host would have them.
fn bundle(number: usize) -> Members {
    let packed = sample("node1.tar.gz");
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(&packed[..]));
    let member = |entry: tar::Entry<'_, _>| {
        let name = entry.path().unwrap().display().to_string();
        let text = String::from_utf8(whole(entry)).unwrap();
        let text = text.replace("192.0.2.1", &format!("198.18.0.{number}"));
        let text = text.replace("node1", &format!("n{number}"));
        (
            name,
            text.replace("boot_id\": \"", &format!("boot_id\": \"{number}"))
                .into(),
        )
    };
    archive
        .entries()
        .unwrap()
        .map(Result::unwrap)
        .map(member)
        .collect()
}

fn two_bundles() -> Members {
    [1, 2]
        .map(|number| (format!("job/{number}"), gzip(&tar(&bundle(number)))))
        .into()
}

fn desk_with(members: Members) -> Desk {
    (members.into_iter()).fold(Desk::new(), |desk, (name, bytes)| desk.with(&name, bytes))
}

#[test]
fn bundles_count_alike_in_any_container() {
    let (members, desk) = (two_bundles(), desk_with(two_bundles()));
    let expected = desk.run("why --report job/1 job/2");
    assert!(expected.out.contains(r#""n1""#) && expected.out.contains(r#""n2""#));
    assert_eq!(desk.run("why --report job"), expected);
    assert_eq!(desk.shell("cat job/* | $0 why --report -"), expected);
    assert_eq!(
        desk.shell("$0 why --report <(sleep 1.5; cat job/1) job/2"),
        expected
    );
    assert_eq!(
        desk.run("faults --json job/1 job/2").hosts(),
        ["n1", "n1", "n2", "n2"]
    );

    let moved = |number| {
        bundle(number)
            .into_iter()
            .map(move |(name, bytes)| (format!("{number}/{name}"), bytes))
    };
    let unpacked: Members = moved(1).chain(moved(2)).collect();
    let nested = zip(&vec![("inner".into(), gzip(&tar(&members)))]);
    let tars = PACKERS.map(|pack| pack(&tar(&members)));
    let joined = PACKERS.map(|pack| [1, 2].map(|number| pack(&tar(&bundle(number)))).concat());
    let zips = [zip(&members), zip(&unpacked), nested];
    for (index, archive) in tars.into_iter().chain(joined).chain(zips).enumerate() {
        assert_eq!(on("why --report", archive), expected, "{index}");
    }
    assert_eq!(desk_with(unpacked).run("why --report ."), expected);
}

#[test]
fn a_member_that_is_not_for_us_is_named_and_the_rest_counts() {
    let desk = desk_with(two_bundles())
        .with("job/README", "Hello")
        .with("job/n3.json", "");
    symlink(".", desk.path("job/loop")).unwrap();
    symlink("self", desk.path("job/self")).unwrap();
    symlink("/dev/zero", desk.path("job/zero")).unwrap();
    assert_eq!(
        desk.shell("mkfifo job/pipe && tar cf job.tar job").status,
        Some(0)
    );
    for (input, folder) in [("job", "job"), ("job.tar", "job.tar/job")] {
        let done = desk.run(&format!("faults --json {input}"));
        assert_eq!(done.hosts(), ["n1", "n1", "n2", "n2"]);
        let named: Vec<_> = done
            .err
            .lines()
            .map(|line| line.split(' ').nth(1).unwrap())
            .collect();
        let members = ["README", "loop", "n3.json", "pipe", "self", "zero"];
        assert_eq!(named, members.map(|name| format!("{folder}/{name}")));
    }
}

#[test]
fn a_later_bundle_opens_and_what_was_put_into_one_counts() {
    let mut members = bundle(1);
    let expected = why(tar(&members));
    for (_, bytes) in &mut members {
        let text =
            String::from_utf8_lossy(bytes).replace("bundle\": 1", "bundle\": 99, \"new\": []");
        *bytes = format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
    }
    members.push(("rdma-dfx/new.json".into(), "?".into()));
    assert_eq!(why(tar(&members)), expected);
    members.push(("rdma-dfx/n2.json".into(), of_host(7, "rdma-j-dd").into()));
    assert!(why(tar(&members))
        .hosts()
        .contains(&"file/rdma-dfx/n2.json".into()));
}

#[test]
fn a_damaged_container_is_refused() {
    let (members, packed) = (two_bundles(), sample("node1.tar.gz"));
    for archive in PACKERS
        .map(|pack| pack(&tar(&members)))
        .into_iter()
        .chain([zip(&members)])
    {
        why(&archive[..archive.len() * 2 / 3]).is_refusal("file", "cut short");
    }
    let changed = |change: fn(&mut Members, usize)| {
        let mut members = bundle(1);
        let at = members
            .iter()
            .position(|(name, _)| name.ends_with("qp-2.json"));
        change(&mut members, at.unwrap());
        tar(&members)
    };
    let cases = [
        (packed[..packed.len() - 6].into(), "cut short"),
        ([&packed[..], &sample("rdma-j-dd")].concat(), "damaged"),
        (zip(&members).repeat(2), "several zip files"),
        (
            [zip(&bundle(1)), zip(&members)].concat(),
            "several zip files",
        ),
        (
            tar(&[("n1/bundle", packed[..999].into())]),
            "n1/bundle: it is cut short",
        ),
        (
            tar(&[("README", "Hello".into())]),
            "nothing in it can be used; file/README",
        ),
        (
            changed(|members, at| _ = members.remove(at)),
            "has no qp-2.json",
        ),
        (
            changed(|members, at| members[at].1.truncate(900)),
            "qp-2.json: it is cut short",
        ),
    ];
    for (broken, cause) in cases {
        why(broken).is_refusal("file", cause);
    }
}

#[test]
fn a_dump_with_the_name_of_a_bundles_member_counts() {
    for name in ["qp-1.json", "rdma-dfx/mr-2.json"] {
        let archive = gzip(&tar(&[(name, sample("rdma-j-dd"))]));
        assert_eq!(why(archive).findings(), [STUCK, FAILED], "{name}");
    }
}

#[test]
fn a_bundle_takes_less_memory_than_one_of_its_members() {
    const COPIES: usize = 20_000;
    const CAP: usize = 20 << 20;

    let mut members = bundle(1);
    for (_, bytes) in members.iter_mut().filter(|(name, _)| name.contains("/qp-")) {
        let list = String::from_utf8(bytes.clone()).unwrap();
        let stuck = list.lines().find(|line| line.contains(r#""lqpn":18,"#));
        let copy = |qpn| stuck.unwrap().replacen(":18,", &format!(":{qpn},"), 1);
        let copies: String = (100..).take(COPIES).map(copy).collect();
        *bytes = format!("[{copies}{}", &list[1..]).into();
        assert!(bytes.len() > CAP);
    }
    let script = format!("ulimit -d {}; $0 why --json file", CAP >> 10);
    let desk = Desk::new().with("file", zstd::encode_all(&tar(&members)[..], 1).unwrap());
    let usual = why(tar(&bundle(1))).hosts().len();
    assert_eq!(desk.shell(&script).hosts().len(), usual + COPIES);
}
