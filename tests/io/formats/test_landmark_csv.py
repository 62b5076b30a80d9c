import numpy as np
import pytest

from utaam_augment.io.annotations import read_annotations, write_annotations

POINTS = [[10.5, 11], [20, 21], [np.nan, np.nan]]


@pytest.mark.parametrize(
    ("text", "box"),
    [
        ("image,x0,y0,x1,y1,x2,y2\na.jpg,10.5,11,20,21,,\n", None),
        ("File;X_1;X_2;X_10;Y_1;Y_2;Y_10;center_x;center_y\na.jpg;10,5;20;;11;21;;3;4\n", None),
        ("image_name,part_1_x,part_1_y,part_0_x,part_0_y,part_2_x,part_2_y\na.jpg,20,21,10.5,11,,\n", None),
        ("image\tx0\ty0\tv0\tx1\ty1\tv1\tx2\ty2\tv2\na.jpg\t10.5\t11\t2\t20\t21\t1\t\t\t0\n", None),
        (
            "image_id,bbox_x,bbox_y,bbox_w,bbox_h,eye_x,eye_y,nose_x,nose_y,chin_x,chin_y,Note\n"
            'a.jpg,5,6.5,30,40,10.5,11,20,21,,,"tall, thin"\n',
            [5, 6.5, 35, 46.5],
        ),
        ("path,xmin,ymin,xmax,ymax,x1,y1,x2,y2,x3,y3\na.jpg,1,2,30,40,10.5,11,20,21,,\n", [1, 2, 30, 40]),
    ],
    ids=range(6),
)
def test_usual_columns_are_understood_and_written_back_byte_for_byte(folder_with, text, box):
    root = folder_with("a.jpg", texts={"in.csv": "\ufeffMy faces\r\n\r\n" + text.replace("\n", "\r\n")})
    found = read_annotations(root / "in.csv")
    (face,) = found.faces
    np.testing.assert_array_equal(face.keypoints, POINTS)
    assert (face.box if box is None else face.box.tolist()) == box
    write_annotations(root / "out.csv", found)
    assert (root / "out.csv").read_text() == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg,1,2,3,4,5,6\n", "no header row"),
        ("image,x0,y0,x1,y1,x2\n", "line 1: the column y_2 is missing"),
        ("image,x0,y0,x1,y1,y2\n", "line 1: the column x_2 is missing"),
        ("image,x0,y0,x1,y1\n\na.jpg,10,20,30\n", "line 3: only 4 cells"),
        ("image,x0,y0,x1,y1\na.jpg,10,20,30,forty\n", "line 2: y_1: 'forty'"),
        ("image,x0,y0,x1,y1\na.jpg,0.1,0.2,0.3,0.4\n", "fractions"),
    ],
)
def test_errors_name_the_cause(folder_with, text, message):
    with pytest.raises(ValueError, match=rf"a\.csv.*{message}"):
        read_annotations(folder_with("a.jpg", texts={"a.csv": text}) / "a.csv")
