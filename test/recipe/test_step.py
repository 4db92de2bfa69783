from espnet_avsr.recipe.step import Step


def test_a_stage_replaces_its_own_folder_and_keeps_one_that_a_person_made(tmp_path):
    (folder := tmp_path / "ngram").mkdir()
    (folder / "lm.arpa").write_text("mine")
    for text in ("first", "second"):
        Step(folder, text, lambda new, text=text: (new / "lm.arpa").write_text(text)).run()
    assert sorted(file.read_text() for file in tmp_path.rglob("lm.arpa")) == ["mine", "second"]
